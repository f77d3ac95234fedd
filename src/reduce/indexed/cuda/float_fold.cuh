#pragma once

#include <cstdint>

#include "reduce/indexed/cuda/exact_cells.cuh"
#include "reduce/indexed/cuda/readings.cuh"

// Sums floats in fixed point. An item is scaled, and is cut into levels of 51 bits by error-free
// extraction. What lies below the last level is dropped and counted, which bounds the error, and a
// result stands if both ends of that bound round alike.
//
// The first attempt has one scale, guessed from a sample. If it leaves many cells undecided, or the
// sample shows that it would, a second scales each cell by its own largest item. Superaccumulators
// take whatever is left.

namespace warpwright::detail::reduce::indexed::gpu {

template <class Reading, bool Squares>
struct float_shape {
  static constexpr bool is_wide = sizeof(typename Reading::value) == 8;
  static constexpr int sum_levels = is_wide ? 2 : 1;
  static constexpr int levels = sum_levels + (Squares ? sum_levels + 1 : 0);
  using base = level_fold<levels, exact::non_finite_words + (Squares ? 2 : 1)>;
};

template <class Reading, bool Squares>
class float_fold : public float_shape<Reading, Squares>::base {
  using shape = float_shape<Reading, Squares>;
  using base = typename shape::base;
  using value = typename Reading::value;
  using exact_sums = exact_cells<value, Squares ? exact::moments::both : exact::moments::sum>;
  static constexpr bool is_wide = shape::is_wide;
  static constexpr int sum_levels = shape::sum_levels;
  static constexpr int levels = shape::levels;

 public:
  static constexpr int threads = levels > 2 ? 768 : 1024;
  static constexpr int quads = is_wide ? 1 : 2;
  static constexpr int exact_words = exact_sums::words;

  Reading reading;

  template <class Stretch>
  __device__ void run(const table_job& job) const {
    unsigned guess = 0;
    open_totals(job, base::cell_words, [&] { guess = guess_scale(job); });
    const bool counts_all = base::counts_all(job.results);
#pragma unroll 1
    for (int attempt = guess == no_scale ? 1 : 0;; ++attempt) {
      const bool has_scales = attempt > 0;
      if (has_scales) find_scales<Stretch>(job, guess == no_scale);
      const double guessed = factor_of(guess);
      base::template add_items<Stretch>(
          *this, job, has_scales,
          [&]<int Count>(const auto& sums, const unsigned* places, const value* items,
                         addend<levels>(&terms)[Count]) {
            double scaled[Count];
            scale_all(sums, places, items, has_scales, guessed, scaled);
            take_out_large(job, sums, places, items, scaled);
#pragma unroll
            for (int i = 0; i < Count; ++i) terms[i] = split(scaled[i], counts_all);
          });
      if (keeps_output(job)) return;
      unsigned long long* const left = job.counters->undecided[attempt];
      finish_all(job, has_scales, guess, left);
      const auto undecided = static_cast<std::int64_t>(left[0]);
      if (undecided == 0) return;
      if (has_scales || (undecided * 32 <= job.cells && left[1] * 64 <= items_of(job)))
        return exact_sums::template sum<Stretch>(*this, job, undecided);
    }
  }

 private:
  static constexpr double level_size = 0x1p51;
  /// Adding this to a number of one level leaves the nearest integer in the low bits.
  static constexpr double shifter = 0x1.8p52;
  /// A scale counts exponents, or for f64 eights of them. It must leave its factor finite.
  static constexpr unsigned least_scale = is_wide ? 6 : 0;
  static constexpr unsigned no_scale = 1 << scale_bits;

  __device__ static unsigned scale_of(value item) {
    if (!isfinite(item)) return least_scale;
    if constexpr (is_wide) return larger((__double2hiint(item) >> 23) & 0xffU, least_scale);
    return (__float_as_uint(static_cast<float>(item)) >> 23) & 0xff;
  }
  /// Items of this scale or less, times its factor, are less than `level_size`.
  __device__ static int factor_exponent(unsigned scale) {
    return is_wide ? 1066 - (8 * static_cast<int>(scale)) : 177 - static_cast<int>(scale);
  }
  __device__ static double power_of_two(int exponent) {
    return __hiloint2double((1023 + exponent) << 20, 0);
  }
  __device__ static double factor_of(unsigned scale) {
    return power_of_two(factor_exponent(scale));
  }

  /// Every block draws the same sample. Gives `no_scale` if no one scale would serve.
  __device__ unsigned guess_scale(const table_job& job) const {
    __shared__ unsigned largest;
    if (threadIdx.x == 0) largest = least_scale;
    __syncthreads();  // The largest scale has its first value.
    const auto items = static_cast<double>(items_of(job));
    // Multiples of the golden ratio keep in step with no period of the data.
    const double fraction = threadIdx.x * 0x9e3779b9U * 0x1p-32;
    value item = 0;
    if (items > 0) {
      const auto read = read_item(job.source, reading, static_cast<std::int64_t>(fraction * items));
      if (read.cells[0] != no_cell && isfinite(read.values[0])) item = read.values[0];
    }
    const unsigned scale = __reduce_max_sync(all_lanes, scale_of(item));
    if (lane_index() == 0) atomicMax(&largest, scale);
    __syncthreads();  // Every warp's largest scale is in.
    // A cell is undecided if it has only items so faint that the levels hold too few of their bits.
    // If the cells' counts follow Poisson's law, `none` is the chance that a cell has no such
    // items.
    constexpr unsigned faint_scales = is_wide ? 5 : 24;
    const auto none = [&](bool is_such) {
      const auto such = static_cast<float>(__syncthreads_count(static_cast<int>(is_such)));
      return __expf(-such * __fdividef(items, static_cast<float>(job.cells) * threads));
    };
    const float undecided =
        none(item != 0 && scale_of(item) + faint_scales >= largest) - none(item != 0);
    // Even a few undecided cells cost another read of every item.
    if (undecided * static_cast<float>(job.cells) > 16) return no_scale;
    // A sum can take a far larger item now and then, but squares cannot.
    constexpr unsigned narrow_margin = Squares ? 9 : 3;
    return smaller(largest + (is_wide ? 1 : narrow_margin), (1U << scale_bits) - 1);
  }

  /// Adds a scaled number to `Count` levels. Returns true if it has bits below the last.
  template <int Count>
  __device__ __forceinline__ static bool extract(double scaled, std::int64_t* to) {
    const double shifted = Count == 1 ? __dadd_rd(scaled, shifter) : __dadd_rn(scaled, shifter);
    *to += __double_as_longlong(shifted) - __double_as_longlong(shifter);
    if constexpr (Count == 1) {
      return shifted - shifter != scaled;
    } else {
      return extract<Count - 1>((scaled - (shifted - shifter)) * level_size, to + 1);
    }
  }

  template <class Table, int Count>
  __device__ __forceinline__ static void scale_all(const Table& sums, const unsigned* places,
                                                   const value* items, bool has_scales,
                                                   double guessed, double (&scaled)[Count]) {
    const auto scale_by = [&](auto factor) {
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        scaled[i] = __dmul_rn(items[i], factor(i));
        // Any number this small is dropped, so one can stand for all, and then nothing underflows.
        constexpr double tiny = 0x1p-400;
        if (is_wide && fabs(scaled[i]) < tiny && items[i] != 0)
          scaled[i] = copysign(tiny, items[i]);
      }
    };
    if (has_scales) return scale_by([&](int i) { return factor_of(sums.scale_of(places[i])); });
    scale_by([&](int /*i*/) { return guessed; });
  }

  /// Deals with the items that are not finite, or are too large for a level.
  template <class Table, int Count>
  __device__ __forceinline__ static void take_out_large(const table_job& job, const Table& sums,
                                                        const unsigned* places, const value* items,
                                                        double (&scaled)[Count]) {
    bool all_fit = true;
#pragma unroll
    for (const double each : scaled) all_fit &= fabs(each) < level_size;
    if (all_fit) [[likely]]
      return;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (fabs(scaled[i]) < level_size) continue;
      const unsigned flag = exact::non_finite_flag(items[i]);
      sums.add_flags(places[i], flag);
      scaled[i] = flag == 0 && sums.counts(places[i])
                      ? less_excess(job, sums.cell_of(places[i]), scaled[i])
                      : 0;
    }
  }

  __device__ __forceinline__ static addend<levels> split(double scaled, bool counts_all) {
    addend<levels> terms;
    bool is_inexact = extract<sum_levels>(scaled, terms.levels);
    terms.flags |= is_inexact && (Squares || counts_all) ? sum_is_inexact : 0;
    if constexpr (Squares) {
      const exact::float_pair square = exact::two_product(scaled, scaled * (1 / level_size));
      bool drops = extract<sum_levels + 1>(square.high, terms.levels + sum_levels);
      if constexpr (is_wide)
        drops |= extract<sum_levels>(square.low * level_size, terms.levels + sum_levels + 1);
      terms.flags |= drops ? squares_are_inexact : 0;
      is_inexact |= drops;
    }
    terms.count = counts_all || is_inexact ? 1 : 0;
    return terms;
  }

  /// Adds the top of an item that is too large for a level straight to its total, if that cannot
  /// overflow however many items do so. Returns the rest.
  __device__ __noinline__ static double less_excess(const table_job& job, unsigned cell,
                                                    double scaled) {
    const cell_total total(job, cell);
    const double excess = rint(scaled * 0x1p-32);
    if (Squares || !(fabs(excess) * static_cast<double>(job.source.map.positions()) < 0x1p61)) {
      atomicOr(&total.head(), lost_an_item);
      return 0;
    }
    atomicAdd(&total.high(0), static_cast<long long>(excess));
    return fma(excess, -0x1p32, scaled);
  }

  /// Writes the results that are decided, and counts the other cells and their items in `left`.
  __device__ __noinline__ static void finish_all(const table_job& job, bool has_scales,
                                                 unsigned guess, unsigned long long* left) {
    unsigned long long cells = 0;
    unsigned long long items = 0;
    share_out(job.cells, [&](std::int64_t cell) {
      unsigned long long& head = cell_total(job, cell).head();
      const unsigned long long old = head;
      if (has_scales && (old & is_undecided) == 0) return;
      const bool decided =
          finish(job, cell, old, has_scales ? scale_in(old >> total_scale_shift) : guess);
      if (decided == has_scales) head = old ^ is_undecided;
      cells += decided ? 0 : 1;
      items += decided ? 0 : old >> total_count_shift;
    });
    if (__any_sync(all_lanes, static_cast<int>(cells != 0)) != 0) {
      for (int mask = 1; mask < warp_width; mask *= 2) {
        cells += shuffle_xor(cells, mask);
        items += shuffle_xor(items, mask);
      }
      if (lane_index() < 2) atomicAdd(left + lane_index(), lane_index() == 0 ? cells : items);
    }
    sync_grid();  // The undecided cells are counted.
  }

  /// Some levels as a number, in units of the first. Up to `dropped` units of the last are missing.
  template <int Count>
  __device__ static exact::triple_interval estimate_of(const cell_total& total, int first,
                                                       double unit, double dropped) {
    exact::triple_interval sum;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (i > 0) unit *= 1 / level_size;
      const reduce::gpu::int128 level = total.level(first + i);
      sum.add(static_cast<double>(static_cast<std::int64_t>(level >> 48)) * (0x1p48 * unit));
      sum.add(static_cast<double>(static_cast<std::int64_t>(level & ((1LL << 48) - 1))) * unit);
    }
    sum.rest.low.up = __fma_ru(dropped, unit, sum.rest.low.up);
    return sum;
  }

  /// Returns false if the cell is undecided.
  __device__ __forceinline__ static bool finish(const table_job& job, std::int64_t cell,
                                                unsigned long long head, unsigned scale) {
    const result_array& results = job.results;
    const cell_total total(job, cell);
    const auto count = static_cast<std::int64_t>(head >> total_count_shift);
    const auto items = static_cast<double>(count);
    if (count == 0 && base::counts_all(results)) {
      results.store(cell, results.fill, results.fill);
      return true;
    }
    const auto term_if = [&](unsigned flag, double term) { return (head & flag) != 0 ? term : 0; };
    double special = term_if(1 << exact::nans, NAN) +
                     term_if(1 << exact::plus_infinities, HUGE_VAL) +
                     term_if(1 << exact::minus_infinities, -HUGE_VAL);
    const int exponent = -factor_exponent(scale);
    const double unit = power_of_two(exponent);
    // Where only the inexact items are counted, a flag would cost an atomic and say nothing more.
    const bool has_flag = Squares || base::counts_all(results);
    exact::triple_interval sum =
        estimate_of<sum_levels>(total, 0, 1, has_flag ? term_if(sum_is_inexact, items) : items);
    const bool is_whole = (head & lost_an_item) == 0;

    if constexpr (Squares) {
      const exact::triple_interval squares = estimate_of<sum_levels + 1>(
          total, sum_levels, level_size, term_if(squares_are_inexact, 2 * items));
      if (special == 0 && !is_whole) return false;
      const exact::precise_interval plain =
          special == 0 ? sum.in_two_terms() : exact::precise_interval{special, {}};
      const exact::precise_interval special_squares{(head & (1 << exact::nans)) != 0 ? NAN
                                                                                     : HUGE_VAL};
      const auto spread = [&](double length) {
        return count == 1 ? exact::precise_interval{} : scaled_variance(plain, squares, length);
      };
      return reduce::gpu::write_moments(plain,
                                        special == 0 ? squares.in_two_terms() : special_squares,
                                        {unit, unit}, spread, count, results, cell);
    } else {
      double old = 0;
      if (job.adds) old = as_f64(load_bits(results.data, cell, results.item_bytes), results.type);
      special += isfinite(old) ? 0 : old;
      std::uint64_t bits = exact::undecided;
      const exact::precise_interval own = sum.in_two_terms();
      const double scaled_old = old * power_of_two(-exponent);
      if (special != 0) {
        bits = exact::special_bits(special, results.type);
      } else if (is_whole && own.high == 0 && own.low.down == 0 && own.low.up == 0) {
        bits = exact::nearest_bits(old + 0.0, results.type);
      } else if (is_whole && scaled_old * unit == old && fabs(scaled_old) < exact::huge) {
        sum.add(scaled_old);
        // Only squares have a root, and their exponent is even.
        bits = reduce::gpu::result_of_sum(
            sum.in_two_terms(), count, results,
            power_of_two(results.operation == op::norm ? exponent / 2 : exponent));
      }
      if (bits != exact::undecided) store_sum(job, cell, bits);
      return bits != exact::undecided;
    }
  }

  /// Empties the totals, and gives each head the scale of its cell's largest item. `is_first` if
  /// no attempt has been made.
  template <class Stretch>
  __device__ __forceinline__ void find_scales(const table_job& job, bool is_first) const {
    share_out(job.cells * (is_first ? 1 : base::cell_words), [&](std::int64_t word) {
      unsigned long long& total = job.totals[word];
      total = word < job.cells
                  ? ((is_first ? ~0ULL : total) & is_undecided) | (least_scale << total_scale_shift)
                  : 0;
    });
    sync_grid();  // The totals are empty.
    fold_words<Stretch, unsigned, 1>(
        *this, job, [](value item) { return scale_of(item); },
        [](unsigned* largest, unsigned scale) {
          if (scale > *static_cast<volatile unsigned*>(largest)) atomicMax(largest, scale);
        },
        [](unsigned long long* head, unsigned scale) {
          atomicMax(head, (load_relaxed(head) & is_undecided) | (scale << total_scale_shift));
        });
  }
};

}  // namespace warpwright::detail::reduce::indexed::gpu

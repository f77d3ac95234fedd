// A slot keeps a sum in two f64: a plain sum, and the sum of its rounding errors (Sum2 and Dot2 of
// Ogita, Rump and Oishi). Only the second can lose anything. Its peak magnitude bounds that loss,
// or with the table's least item proves that there was none; see `exact/proof.hpp`.

#include <algorithm>

#include "exact/estimate.hpp"
#include "exact/result.hpp"
#include "reduce/cpu/rounding.hpp"
#include "reduce/indexed/cpu/folds.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/indexed/cpu/estimating_fold.cpp"
#include <hwy/foreach_target.h>

#include "reduce/cpu/estimates.hpp"
#include "reduce/indexed/cpu/widen.hpp"

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::indexed::cpu::HWY_NAMESPACE {
namespace {

using namespace reduce::cpu::HWY_NAMESPACE;
using exact::moments;
using reduce::cpu::lane_states;
using std::int64_t;

/// No product or sum of smaller items overflows, and no product of larger items underflows.
constexpr double huge_item = 0x1p450;
constexpr double tiny_item = 0x1p-400;
/// Smaller sums can be merged and rounded without overflow.
constexpr double huge_sum = 0x1p900;

/// Takes some items into a range.
HWY_INLINE void survey(const double* items, int count, item_range& range) {
  f64s least = all(range.least);
  f64s most = all(range.most);
  const auto see = [&](const double* vector) {
    const f64s size = hn::Abs(hn::LoadU(f64_tag{}, vector));
    least = hn::Min(least, hn::IfThenElse(size > all(0), size, all(HUGE_VAL)));
    most = hn::Max(most, hn::IfThenElseZero(are_finite(size), size));
  };
  const int whole = count - (count % f64_lanes);
#pragma GCC unroll 4
  for (int i = 0; i < whole; i += f64_lanes) see(items + i);
  if (whole < count) {
    double last[f64_lanes] = {};
    std::copy(items + whole, items + count, last);
    see(last);
  }
  range.least = hn::GetLane(hn::MinOfLanes(f64_tag{}, least));
  range.most = hn::GetLane(hn::MaxOfLanes(f64_tag{}, most));
}

struct running_sum {
  double high;
  double low;

  HWY_INLINE void add(double item, double& peak) {
    const exact::float_pair sum = exact::two_sum(high, item);
    set(sum.high, low + sum.low, peak);
  }
  HWY_INLINE void add_product(double a, double b, double& peak) {
    const double product = a * b;
    const exact::float_pair sum = exact::two_sum(high, product);
    set(sum.high, low + (sum.low + std::fma(a, b, -product)), peak);
  }

 private:
  HWY_INLINE void set(double new_high, double new_low, double& peak) {
    const double size = std::abs(new_low);
    peak = size > peak ? size : peak;
    *this = {new_high, new_low};
  }
};

template <int Sums>
struct full_slot {
  int64_t count;
  running_sum sums[Sums];
  double peaks[Sums];
};

/// The deviation of two items is half their difference. That is often a tie, which no estimate of a
/// root could decide, so a variance's slot keeps the difference too.
struct variance_slot : full_slot<2> {
  /// The last item less the one before, plus the one before that, and so on.
  double difference;
};

struct lean_slot {
  running_sum sums[1];
  static constexpr int64_t count = 1;
  static constexpr double peaks[1] = {};
};

template <moments Held, bool IsLean = false>
class sum_fold final : public cell_fold {
  static constexpr int sum_count = Held == moments::both ? 2 : 1;
  using bounded_slot = std::conditional_t<Held == moments::both, variance_slot, full_slot<1>>;
  using slot = std::conditional_t<IsLean, lean_slot, bounded_slot>;

 public:
  explicit sum_fold(const reduction& wanted)
      : wanted_(wanted),
        precision_(is_float(wanted.input) ? std::ldexp(0.5, -format_of(wanted.input).fraction_bits)
                                          : 1) {}

  int slot_bytes() const override { return sizeof(slot); }

  HWY_FLATTEN void add(const item_block& block, std::byte* slots,
                       item_range& range) const override {
    HWY_ALIGN double room[block_columns][block_items];
    const double* items = read(block, 0, room[0], range);
    const double* factors = wanted_.has_factors ? read(block, 1, room[1], range) : items;
    double peak = range.peak;
    block.for_each_slot(reinterpret_cast<slot*>(slots), [&](slot& own, int64_t i) {
      const double item = items[i];
      if constexpr (IsLean) {
        own.sums[0].add(item, peak);
      } else {
        const double factor = Held == moments::squares ? factors[i] : item;
        constexpr int last = sum_count - 1;
        ++own.count;
        if constexpr (Held != moments::squares) own.sums[0].add(item, own.peaks[0]);
        if constexpr (Held != moments::sum)
          own.sums[last].add_product(item, factor, own.peaks[last]);
        if constexpr (Held == moments::both) own.difference = item - own.difference;
      }
    });
    range.peak = peak;
    if (IsLean && (peak > room_for(range, false) || range.most >= huge_item)) throw unproven{};
  }

  int finish(std::span<const slot_span> copies, int64_t first, int lanes, int64_t* counts,
             void* results) const override {
    if constexpr (Held == moments::sum) {
      const auto round = wanted_.output == dtype::f64 ? &sum_fold::round_exact<double>
                                                      : &sum_fold::round_exact<float>;
      if (copies.size() == 1 && wanted_.operation == op::sum && size_of(wanted_.output) > 2 &&
          (this->*round)(copies[0], first, lanes, counts, results))
        return 0;
    }
    lane_states totals;
    lane_states more;
    load(copies[0], first, lanes, totals);
    for (const slot_span& copy : copies.subspan(1)) {
      load(copy, first, lanes, more);
      merge_estimates(wanted_, totals, more, 0, lanes);
      for (int lane = 0; lane < lanes; ++lane) totals.kept[lane] += more.kept[lane];
    }
    std::copy_n(totals.kept, lanes, counts);
    int undecided = round_estimates(wanted_, totals, totals.kept, lanes, results);
    if constexpr (Held == moments::both) {
      if (undecided > 0 && wanted_.operation == op::std && wanted_.ddof == 0 &&
          wanted_.output == dtype::f64)
        undecided =
            decide_pairs(copies, first, lanes, counts, static_cast<std::uint64_t*>(results));
    }
    if (IsLean && undecided > 0) throw unproven{};
    return undecided;
  }

 private:
  /// An integer that an f64 cannot hold becomes infinite, which leaves its cell undecided.
  HWY_INLINE const double* read(const item_block& block, int column, double* room,
                                item_range& range) const {
    const double* items = widened(block.columns[column], wanted_.input, block.count, room);
    if (is_float(wanted_.input)) {
      survey(items, block.count, range);
      return items;
    }
    range.least = 1;
    range.most = HUGE_VAL;
    if (size_of(wanted_.input) < 8) return items;
#pragma omp simd
    for (int i = 0; i < block.count; ++i) room[i] = std::abs(room[i]) < 0x1p53 ? room[i] : HUGE_VAL;
    return items;
  }

  /// An f64 holds any sum of a table's terms, or of two such sums, that is no greater than this.
  HWY_INLINE double room_for(const item_range& range, bool of_products) const {
    // Every item is a multiple of a power of two that is at least this.
    const double grain = range.least * precision_;
    return 0x1p51 * (of_products ? grain * grain : grain);
  }

  /// A short cut for many cells. Returns false unless each sum is exact and needs one rounding.
  template <class Result>
  HWY_NOINLINE bool round_exact(const slot_span& copy, int64_t first, int lanes, int64_t* counts,
                                void* results) const {
    const slot* slots = reinterpret_cast<const slot*>(copy.slots) + first;
    const double room = room_for(*copy.range, false);
    int64_t failures = 0;
#pragma omp simd reduction(| : failures)
    for (int lane = 0; lane < lanes; ++lane) {
      const double low = slots[lane].sums[0].low;
      const double sum = slots[lane].sums[0].high + low;
      failures |= int64_t{!(std::abs(sum) < huge_sum)} | int64_t{slots[lane].peaks[0] > room} |
                  int64_t{sizeof(Result) < sizeof(double) && low != 0};
      counts[lane] = slots[lane].count;
      static_cast<Result*>(results)[lane] = static_cast<Result>(sum);
    }
    return failures == 0;
  }

  /// Writes the deviation of each cell of two items, and returns how many cells are still
  /// undecided. Halving a difference rounds only if the subtraction did not.
  HWY_NOINLINE static int decide_pairs(std::span<const slot_span> copies, int64_t first, int lanes,
                                       const int64_t* counts, std::uint64_t* results) {
    double differences[batch_lanes] = {};
    for (const slot_span& copy : copies) {
      const slot* slots = reinterpret_cast<const slot*>(copy.slots) + first;
#pragma omp simd
      for (int lane = 0; lane < lanes; ++lane) {
        // The two items may lie in different copies. An empty slot, like a zero, changes nothing.
        const double more = slots[lane].difference;
        differences[lane] = differences[lane] == 0 ? more : differences[lane] - more;
      }
    }
    int undecided = 0;
#pragma omp simd reduction(+ : undecided)
    for (int lane = 0; lane < lanes; ++lane) {
      const double half = std::abs(differences[lane]) / 2;
      const std::uint64_t is_known =
          0 - (std::uint64_t{counts[lane] == 2} & std::uint64_t{half < HUGE_VAL});
      results[lane] = (bit_cast<std::uint64_t>(half) & is_known) | (results[lane] & ~is_known);
      undecided += results[lane] == exact::undecided ? 1 : 0;
    }
    return undecided;
  }

  /// Gives each slot a lane, and its sums their error bounds.
  HWY_FLATTEN void load(const slot_span& copy, int64_t first, int lanes,
                        lane_states& states) const {
    constexpr std::array places{stored_sums::first, stored_sums::second};
    const slot* slots = reinterpret_cast<const slot*>(copy.slots) + first;
    const auto word = [&](int place) { return reinterpret_cast<double*>(states.words[place]); };
    const auto put = [&](int lane, const slot& own) {
      states.kept[lane] = own.count;
      for (int i = 0; i < sum_count; ++i) {
        word(places[i])[lane] = own.sums[i].high;
        word(places[i] + 1)[lane] = own.sums[i].low;
        word(places[i] + 2)[lane] = own.peaks[i];
      }
    };
#pragma omp simd
    for (int lane = 0; lane < lanes; ++lane) put(lane, slots[lane]);
    for (int lane = lanes; lane % f64_lanes != 0; ++lane) put(lane, {});

    for (int lane = 0; lane < lanes; lane += f64_lanes) {
      const f64s count =
          hn::ConvertTo(f64_tag{}, hn::LoadU(hn::RebindToSigned<f64_tag>{}, states.kept + lane));
      f64s unbounded = all(0);
      for (int i = sum_count - 1; i >= 0; --i) {
        const bool of_products = Held == moments::squares || i > 0;
        stored_sums sums = stored_sums::load(states, places[i], lane);
        const f64s error = error_of(sums, count, *copy.range, of_products);
        // The rounding asks only the first sum whether it is bounded.
        unbounded = hn::IfThenElse(are_finite(error), unbounded, error);
        sums.terms[1] = hn::IfThenElseZero(are_finite(sums.terms[0]), sums.terms[1]);
        stored_sums::store<2>(sums.terms, error + unbounded, states, places[i], lane);
      }
    }
  }

  /// The third term of `sums` is the peak.
  HWY_INLINE f64s error_of(const stored_sums& sums, f64s count, const item_range& range,
                           bool of_products) const {
    const auto& [high, low, peak] = sums.terms;
    const bool underflows = of_products && range.least < tiny_item;
    // After a slot's first item, an addition to `low` loses at most 2^-53 of the peak, and the one
    // before it at most twice that.
    const f64s lost = (peak * all(0x1p-51) * (count - all(1))) + all(0x1p-1020);
    const auto is_exact = hn::Or(peak <= all(room_for(range, of_products)), count < all(2));
    const f64s error =
        hn::IfThenZeroElse(is_exact, lost) + (count * all(underflows ? 0x1p-800 : 0));

    const auto is_moderate = hn::Abs(high) + hn::Abs(low) + peak < all(huge_sum);
    // Unless something may have overflowed, a sum that is not finite is the true sum.
    const auto is_true = hn::AndNot(are_finite(high), all(range.most) < all(huge_item));
    return hn::IfThenElse(is_moderate, error, hn::IfThenZeroElse(is_true, all(HUGE_VAL)));
  }

  reduction wanted_;
  /// An item's last bit is at least this share of the item. Integers count as 1.
  double precision_;
};

}  // namespace

std::unique_ptr<cell_fold> choose_estimating(const reduction& wanted, bool is_lean) {
  if (is_lean) return std::make_unique<sum_fold<moments::sum, true>>(wanted);
  switch (exact::moments_for(wanted.operation, wanted.has_factors)) {
    case moments::sum: return std::make_unique<sum_fold<moments::sum>>(wanted);
    case moments::squares: return std::make_unique<sum_fold<moments::squares>>(wanted);
    default: return std::make_unique<sum_fold<moments::both>>(wanted);
  }
}

}  // namespace warpwright::detail::reduce::indexed::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::reduce::indexed::cpu {

HWY_EXPORT(choose_estimating);

std::unique_ptr<cell_fold> estimating_fold(const reduction& wanted) {
  return HWY_DYNAMIC_DISPATCH(choose_estimating)(wanted, false);
}

std::unique_ptr<cell_fold> lean_fold(const reduction& wanted) {
  return HWY_DYNAMIC_DISPATCH(choose_estimating)(wanted, true);
}

}  // namespace warpwright::detail::reduce::indexed::cpu
#endif

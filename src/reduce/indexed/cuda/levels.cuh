#pragma once

#include <cstdint>

#include "core/ptx/atomic.cuh"
#include "reduce/cuda/estimates.cuh"
#include "reduce/indexed/cuda/table_kernel.cuh"

// Tables of sums in fixed point. A cell has a few levels, each a signed integer, and a head, which
// holds flags, the cell's scale and a count. In shared memory a level is two 32-bit words, since
// only those have quick atomics there; the low word's old value shows the carry. In global memory
// each of the two is a signed sum of 64 bits.

namespace warpwright::detail::reduce::indexed::gpu {

/// The low bits of a head. The first three are those of `exact::non_finite_flag`.
enum head_flag : std::uint8_t {
  /// Some item had bits below the sum's last level, or below the squares'.
  sum_is_inexact = 1 << exact::non_finite_words,
  squares_are_inexact = 2 << exact::non_finite_words,
  /// The next are in global memory only. An item was too large for the scale.
  lost_an_item = 4 << exact::non_finite_words,
  is_undecided = 8 << exact::non_finite_words,
  has_exact_slot = 16 << exact::non_finite_words,
};
inline constexpr int scale_bits = 8;
inline constexpr int total_scale_shift = 8;
inline constexpr int total_count_shift = total_scale_shift + scale_bits;

__device__ inline unsigned scale_in(unsigned long long bits) {
  return static_cast<unsigned>(bits) & ((1U << scale_bits) - 1);
}

/// Negative if `old + term` wrapped round.
template <class Word>
__device__ auto wrap_sign(Word old, Word term) {
  const Word sum = old + term;
  return static_cast<std::make_signed_t<Word>>((sum ^ old) & (sum ^ term));
}

/// What some items add to a cell.
template <int Levels>
struct addend {
  std::int64_t levels[Levels] = {};
  unsigned count = 0;
  unsigned flags = 0;

  __device__ void operator+=(const addend& other) {
#pragma unroll
    for (int i = 0; i < Levels; ++i) levels[i] += other.levels[i];
    count += other.count;
    flags |= other.flags;
  }
};

/// A cell in global memory: the head, and then each level's low and high word.
class cell_total {
 public:
  __device__ cell_total(const table_job& job, std::int64_t cell) : job_(job), cell_(cell) {}

  __device__ unsigned long long& head() const { return word(0); }
  __device__ unsigned long long& low(int level) const { return word(1 + (2 * level)); }
  __device__ unsigned long long& high(int level) const { return word(2 + (2 * level)); }

  __device__ reduce::gpu::int128 level(int level) const {
    return (reduce::gpu::int128{static_cast<std::int64_t>(high(level))} << 32) +
           static_cast<std::int64_t>(low(level));
  }

 private:
  __device__ unsigned long long& word(int index) const {
    return job_.totals[(index * job_.cells) + cell_];
  }

  const table_job& job_;
  std::int64_t cell_;
};

/// A block's table for one stretch. Lanes that add to one slot take turns, so the commonest cell of
/// a sample has a spare slot for each lane. Each lane also has a slot for items that belong
/// elsewhere, which nobody reads, since a branch round each atomic would cost more.
template <int Levels, int FlagBits, class Stretch>
class level_table {
 public:
  static constexpr int words = 1 + (2 * Levels);
  static constexpr int slot_bytes = words * sizeof(unsigned);
  static constexpr int spare_slots = 2 * warp_width;
  static constexpr int count_shift = FlagBits + scale_bits;
  static constexpr std::int64_t longest_stretch = (1 << (32 - count_shift)) - 128;

  /// The whole block calls this. With `has_scales`, each cell's first slot starts with its scale.
  template <class Reading>
  __device__ level_table(const table_job& job, const Reading& reading, const Stretch& items,
                         bool has_scales)
      : job_(job), items_(items) {
    __shared__ unsigned commonest;
    if (threadIdx.x < warp_width) {
      // A short stretch does not repay the wait for a sample.
      const auto step = static_cast<int>(items.end - items.begin) / warp_width;
      unsigned place = no_cell;
      if (!Stretch::is_cached && step >= 512 && job.copy_bits < 5) {
        const std::int64_t position =
            items.begin + (lane_index() * (step | 1) % (step * warp_width));
        place = items.place_of(read_item(job.source, reading, position).cells[0]);
      }
      const unsigned votes = __popc(__match_any_sync(all_lanes, place));
      const unsigned best =
          __reduce_max_sync(all_lanes, place < items.cells ? (votes << 16) | place : 0);
      if (threadIdx.x == 0) commonest = best >> 16 > 1 ? best & 0xffff : no_cell / 2;
    }
    for (int i = static_cast<int>(threadIdx.x); i < words * job.slots; i += blockDim.x)
      head_of(0)[i] = 0;
    __syncthreads();  // The table is empty, and the commonest cell is known.
    hot_ = commonest;
    const unsigned lane = threadIdx.x % warp_width;
    first_copy_ = (lane & (copies() - 1)) * slot_bytes;
    spare_ = (spares() + lane) * slot_bytes;
    if (!has_scales || Stretch::is_cached) return;
#pragma unroll 1
    for (unsigned place = threadIdx.x; place < items.cells; place += blockDim.x)
      *head_of(place << job.copy_bits) = scale_in(total_of(place).head() >> total_scale_shift)
                                         << FlagBits;
    __syncthreads();  // The scales are stored.
  }

  __device__ unsigned cell_of(unsigned place) const { return items_.cell_at(place); }
  __device__ cell_total total_of(unsigned place) const { return {job_, cell_of(place)}; }
  __device__ bool holds(unsigned place) const { return place < items_.cells; }
  /// Whether an item is not ignored.
  __device__ bool counts(unsigned place) const { return holds(place) || items_.misses(place); }
  /// This lane's slot for a cell.
  __device__ unsigned* slot_of(unsigned place) const {
    unsigned offset = first_copy_ + (place * (slot_bytes << job_.copy_bits));
    offset = holds(place) ? offset : spare_ + (warp_width * slot_bytes);
    return reinterpret_cast<unsigned*>(dynamic_shared() + (place == hot_ ? spare_ : offset));
  }
  __device__ unsigned scale_of(unsigned place) const {
    if constexpr (Stretch::is_cached)
      return counts(place) ? scale_in(load_relaxed(&total_of(place).head()) >> total_scale_shift)
                           : 0;
    return scale_in(*head_of(holds(place) ? place << job_.copy_bits : 0) >> FlagBits);
  }

  __device__ void add_flags(unsigned place, unsigned flags) const {
    items_.misses(place) ? atomicOr(&total_of(place).head(), flags)
                         : atomicOr(slot_of(place), flags);
  }

  template <int Count>
  __device__ __forceinline__ void add(const unsigned* places,
                                      const addend<Levels> (&terms)[Count]) const {
    if constexpr (Stretch::is_cached) add_missed(places, terms);
    unsigned* slots[Count];
    unsigned olds[Count][Levels];
    unsigned marks = 0;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      slots[i] = slot_of(places[i]);
#pragma unroll
      for (int level = 0; level < Levels; ++level)
        olds[i][level] =
            atomicAdd(slots[i] + 1 + (2 * level), static_cast<unsigned>(terms[i].levels[level]));
      marks |= terms[i].count;
    }
    int highs[Count][Levels] = {};
#pragma unroll
    for (int i = 0; i < Count; ++i) {
#pragma unroll
      for (int level = 0; level < Levels; ++level) {
        highs[i][level] = static_cast<int>((terms[i].levels[level] + olds[i][level]) >> 32);
        olds[i][level] = atomicAdd(slots[i] + 2 + (2 * level), highs[i][level]);
      }
    }
    // An item that sets a flag is also counted.
    if (marks != 0) {
      unsigned new_flags = 0;
#pragma unroll
      for (int i = 0; i < Count; ++i)
        new_flags |= terms[i].flags & ~atomicAdd(slots[i], terms[i].count << count_shift);
      if (new_flags != 0) {
#pragma unroll
        for (int i = 0; i < Count; ++i) atomicOr(slots[i], terms[i].flags);
      }
    }
    const auto overflow = [&](int i, int level) {
      return wrap_sign<unsigned>(olds[i][level], highs[i][level]);
    };
    int overflows = 0;
#pragma unroll
    for (int i = 0; i < Count * Levels; ++i) overflows |= overflow(i / Levels, i % Levels);
    if (overflows >= 0) [[likely]]
      return;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
#pragma unroll
      for (int level = 0; level < Levels; ++level) {
        if (overflow(i, level) < 0 && holds(places[i]))
          carry_out(job_, cell_of(places[i]), level, highs[i][level] > 0);
      }
    }
  }

  /// Adds the table to the totals. The whole block calls this, after a barrier.
  __device__ void flush() const {
    const long long flushes = (job_.source.map.positions() / longest_stretch) + gridDim.x + 1;
#pragma unroll 1
    for (unsigned place = threadIdx.x; place < items_.cells; place += blockDim.x) {
      unsigned long long sums[words] = {};
      unsigned flags = 0;
#pragma unroll 1
      for (int i = copies() + (place == hot_ ? warp_width : 0) - 1; i >= 0; --i) {
        // Each cell starts at another copy, and so at another bank.
        const int slot = i < copies() ? (place << job_.copy_bits) + ((i + place) & (copies() - 1))
                                      : spares() + i - copies();
        const unsigned* own = head_of(slot);
        flags |= own[0] & ((1U << FlagBits) - 1);
        sums[0] += own[0] >> count_shift;
#pragma unroll
        for (int word = 1; word < words; word += 2) {
          sums[word] += own[word];
          sums[word + 1] += static_cast<int>(own[word + 1]);
        }
      }
      const cell_total total = total_of(place);
      if (flags != 0) atomicOr(&total.head(), flags);
      if (sums[0] != 0) atomicAdd(&total.head(), sums[0] << total_count_shift);
#pragma unroll
      for (int i = 0; i < Levels; ++i) {
        unsigned long long low = sums[1 + (2 * i)];
        const auto high = static_cast<long long>(sums[2 + (2 * i)]);
        // One atomic will do if the low word has room for as much from every flush.
        if (llabs(high) * flushes < 1 << 29) {
          low += sums[2 + (2 * i)] << 32;
        } else {
          atomicAdd(&total.high(i), high);
        }
        if (low == 0) continue;
        const unsigned long long old = atomicAdd(&total.low(i), low);
        if (Stretch::is_cached && wrap_sign(old, low) < 0)
          carry_out(job_, cell_of(place), i, static_cast<long long>(low) > 0);
      }
    }
  }

 private:
  /// A whole term goes to the low word, which may then wrap round.
  template <int Count>
  __device__ __forceinline__ void add_missed(const unsigned* places,
                                             const addend<Levels> (&terms)[Count]) const {
    unsigned long long olds[Count][Levels];
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const cell_total total(job_, Stretch::missed_cell(places[i]));
#pragma unroll
      for (int level = 0; level < Levels; ++level) {
        const std::int64_t term = terms[i].levels[level];
        olds[i][level] =
            atomic_add_if(items_.misses(places[i]) && term != 0, &total.low(level), term);
      }
    }
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (!items_.misses(places[i]) || terms[i].count == 0) continue;
      unsigned long long& head = total_of(places[i]).head();
      atomicAdd(&head, terms[i].count << total_count_shift);
      if (terms[i].flags != 0) atomicOr(&head, terms[i].flags);
    }
#pragma unroll
    for (int i = 0; i < Count * Levels; ++i) {
      const std::int64_t term = terms[i / Levels].levels[i % Levels];
      if (wrap_sign<unsigned long long>(olds[i / Levels][i % Levels], term) < 0) [[unlikely]]
        carry_out(job_, cell_of(places[i / Levels]), i % Levels, term > 0);
    }
  }

  __device__ __noinline__ static void carry_out(const table_job& job, unsigned cell, int level,
                                                bool is_upward) {
    atomicAdd(&cell_total(job, cell).high(level), is_upward ? 1LL << 32 : -(1LL << 32));
  }

  __device__ int copies() const { return 1 << job_.copy_bits; }
  __device__ int spares() const { return job_.slots - spare_slots; }
  __device__ static unsigned* head_of(unsigned slot) {
    return reinterpret_cast<unsigned*>(dynamic_shared()) + (slot * words);
  }

  const table_job& job_;
  Stretch items_;
  unsigned hot_;
  /// This lane's offsets, in bytes.
  unsigned first_copy_;
  unsigned spare_;
};

/// What the folds of levels have in common.
template <int Levels, int FlagBits>
struct level_fold {
  template <class Stretch>
  using table_for = level_table<Levels, FlagBits, Stretch>;
  using table = table_for<part_stretch>;
  static constexpr int cell_words = table::words;
  static constexpr int slot_bytes = table::slot_bytes;
  static constexpr int spare_slots = table::spare_slots;

  /// Otherwise a head counts only the items that set a flag.
  __device__ static bool counts_all(const result_array& results) {
    return results.operation == op::mean || exact::is_variance(results.operation) ||
           results.fill != 0;
  }

  /// Adds every item to the totals, with the whole grid. `split(table, places, values, terms)` sets
  /// the terms of a few items.
  template <class Stretch, class Fold, class Split>
  __device__ __forceinline__ static void add_items(const Fold& fold, const table_job& job,
                                                   bool has_scales, Split split) {
    for_each_stretch<Stretch>(job, table::longest_stretch, [&](const Stretch& items) {
      const table_for<Stretch> sums(job, fold.reading, items, has_scales);
      items.template for_each<Fold::quads>(
          fold, job,
          [&]<class Value, int Count>(const cells_and_values<Value, Count>& read, int /*done*/) {
            add_read(job, sums, items, read, split);
          });
      __syncthreads();  // The items are in.
      sums.flush();
    });
    sync_grid();  // The totals are complete.
  }

 private:
  template <class Stretch, class Value, int Count, class Split>
  __device__ __forceinline__ static void add_read(const table_job& job,
                                                  const table_for<Stretch>& sums,
                                                  const Stretch& items,
                                                  const cells_and_values<Value, Count>& read,
                                                  Split split) {
    // As many items are added together as leave the fold its registers.
    constexpr int batch = smaller(Count, Levels == 1 ? 4 : 1 + int{Levels == 2});
    unsigned places[Count];
    bool is_run = Count > 1;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      places[i] = items.place_of(read.cells[i]);
      is_run &= read.cells[i] == read.cells[0];
    }
    // With a sorted index most lanes meet at one slot, so each first adds up its own items.
    is_run &= job.copy_bits < 5 && __popc(__ballot_sync(__activemask(), is_run)) >= 8;
    addend<Levels> run;
#pragma unroll
    for (int i = 0; i < Count; i += batch) {
      addend<Levels> terms[batch];
      split(sums, places + i, read.values + i, terms);
      if (is_run) [[unlikely]] {
#pragma unroll
        for (int j = 0; j < batch; ++j) {
          run += terms[j];
          if (j > 0) places[i + j] = no_cell;
        }
        if (i + batch < Count) continue;
        terms[0] = run;
      }
      sums.add(places + i, terms);
    }
  }
};

/// Whether a bad index forbids the call to change its output.
__device__ inline bool keeps_output(const table_job& job) {
  return job.adds && job.counters->failed != 0;
}

}  // namespace warpwright::detail::reduce::indexed::gpu

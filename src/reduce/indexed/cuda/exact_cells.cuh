#pragma once

#include <cstdint>

#include "reduce/indexed/cuda/levels.cuh"
#include "reduce/indexed/steps.hpp"

// The last resort for cells that fixed point left undecided. As many as the pool has room for get
// superaccumulators, the items are read again, and so on until none is left.

namespace warpwright::detail::reduce::indexed::gpu {

/// Any number of these additions leaves a word small, since the one that takes it past a multiple
/// of 2^53 moves that much to the next word.
struct carrying_addition {
  __device__ static void add(std::int64_t* word, std::int64_t term) {
    if (term == 0) return;
    constexpr int bits = 53;
    auto* shared = reinterpret_cast<unsigned long long*>(word);
    const auto old = static_cast<std::int64_t>(atomicAdd(shared, term)) + (1LL << (bits - 1));
    if (const std::int64_t over = ((old + term) >> bits) - (old >> bits); over != 0) {
      atomicAdd(shared, -over * (1LL << bits));
      atomicAdd(shared + 1, over * (1LL << (bits - exact::digit_bits)));
    }
  }
};

__device__ inline void store_sum(const table_job& job, std::int64_t cell, std::uint64_t bits) {
  const result_array& results = job.results;
  if (!job.adds || replaces(bits, load_bits(results.data, cell, results.item_bytes), results.type))
    results.store(cell, bits, 0);
}

template <class Value, exact::moments Held>
class exact_cells {
  using layout = exact::superaccumulator<Value, Held>;

 public:
  /// The last word of a superaccumulator's room names its cell.
  static constexpr int words = layout::words + 1;

  /// The whole grid calls this.
  template <class Stretch, class Fold>
  __device__ __forceinline__ static void sum(const Fold& fold, const table_job& job,
                                             std::int64_t undecided) {
    const auto room = static_cast<int>(smaller<std::int64_t>(job.pool_words / words, INT32_MAX));
#pragma unroll 1
    for (; undecided > 0; undecided -= room) {
      const auto slots = static_cast<int>(smaller<std::int64_t>(undecided, room));
      // Blocks add to different copies, since a few cells may have most of the items.
      const int copies = smaller(room / slots, smaller(static_cast<int>(gridDim.x), 128));
      hand_out(job, slots, copies);
      add_items<Stretch>(fold, job, job.pool + (std::int64_t{blockIdx.x % copies} * slots * words));
      finish(job, slots, copies);
    }
  }

 private:
  static constexpr unsigned no_slot = ~0U;

  __device__ __noinline__ static void hand_out(const table_job& job, int slots, int copies) {
    share_out(std::int64_t{slots} * copies * words, [&](std::int64_t word) { job.pool[word] = 0; });
    if (blockIdx.x == 0 && threadIdx.x == 0) job.counters->slots_taken = 0;
    sync_grid();  // The pool is empty.
    share_out(job.cells, [&](std::int64_t cell) {
      const cell_total total(job, cell);
      if ((total.head() & is_undecided) == 0 || load_relaxed(&job.counters->slots_taken) >= slots)
        return;
      const unsigned long long slot = atomicAdd(&job.counters->slots_taken, 1);
      if (slot >= slots) return;
      total.head() ^= is_undecided | has_exact_slot;
      total.low(0) = slot;
      job.pool[(slot * words) + layout::words] = cell;
    });
    sync_grid();  // The slots are handed out.
  }

  __device__ __noinline__ static void add(std::int64_t* sum, Value value) {
    exact::add_item<carrying_addition>(sum, layout::shape(), dtype_of<Value>,
                                       bit_cast<bits_of<Value>>(value), 0, false);
  }

  template <class Stretch, class Fold>
  __device__ __forceinline__ static void add_items(const Fold& fold, const table_job& job,
                                                   std::int64_t* copy) {
    auto* slots = reinterpret_cast<unsigned*>(dynamic_shared());
    const auto slot_of = [&](unsigned cell) {
      const cell_total total(job, cell);
      return (total.head() & has_exact_slot) != 0 ? static_cast<unsigned>(total.low(0)) : no_slot;
    };
    for_each_stretch<Stretch>(job, std::int64_t{1} << 30, [&](const Stretch& items) {
      bool has_any = Stretch::is_cached;
      for (unsigned place = threadIdx.x; !Stretch::is_cached && place < items.cells;
           place += Fold::threads) {
        slots[place] = slot_of(items.cell_at(place));
        has_any |= slots[place] != no_slot;
      }
      if (__syncthreads_or(static_cast<int>(has_any)) == 0) return;
      for_each_place<1>(fold, job, items, [&](unsigned place, Value value) {
        if (place >= items.cells && !items.misses(place)) return;
        const unsigned slot = Stretch::is_cached ? slot_of(items.cell_at(place)) : slots[place];
        if (slot != no_slot) add(copy + (std::int64_t{slot} * words), value);
      });
    });
    sync_grid();  // The items are in.
  }

  __device__ __noinline__ static void finish(const table_job& job, int slots, int copies) {
    const std::int64_t copy_words = std::int64_t{slots} * words;
    share_out(copies > 1 ? copy_words : 0, [&](std::int64_t word) {
      std::int64_t sum = 0;
      for (int copy = 0; copy < copies; ++copy) sum += job.pool[(copy * copy_words) + word];
      job.pool[word] = sum;
    });
    sync_grid();  // The copies are merged.
    share_out(slots, [&](std::int64_t slot) { write_result(job, job.pool + (slot * words)); });
    sync_grid();  // The pool is free again.
  }

  __device__ static void write_result(const table_job& job, std::int64_t* sum) {
    const result_array& results = job.results;
    const std::int64_t cell = sum[layout::words];
    unsigned long long& head = cell_total(job, cell).head();
    head ^= has_exact_slot;
    const exact::result_request request =
        results.request(cell, static_cast<std::int64_t>(head >> total_count_shift));
    if constexpr (Held == exact::moments::both) {
      exact::write_rounded(sum, layout::shape(), request);
    } else {
      if (job.adds)
        add(sum, static_cast<Value>(
                     as_f64(load_bits(results.data, cell, results.item_bytes), results.type)));
      // The values may be squares or products, so any operation can have this one sum.
      exact::wide_number total{sum + layout::sum_word, layout::floor};
      total.settle(exact::used_digits(total.digits, layout::sum_digits));
      store_sum(job, cell, exact::result_of_total(total, sum, results.operation, request));
    }
  }
};

}  // namespace warpwright::detail::reduce::indexed::gpu

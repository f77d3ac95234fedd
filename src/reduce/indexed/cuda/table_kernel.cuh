#pragma once

#include <cooperative_groups.h>

#include <cstdint>

#include "reduce/indexed/cuda/stretch.cuh"

// The kernel that adds items into tables; `plan.hpp` has the idea. It is launched cooperatively,
// and grid syncs divide its phases. A fold has these members:
//
//   reading                      see `reader.cuh`
//   threads, quads               the block's size, and the quads that a thread loads at once
//   cell_words                   in global memory; all zeros is a cell with no items
//   slot_bytes, spare_slots, exact_words   see `fold_traits`
//   run<Stretch>(job)            adds the items and writes the results, with the whole grid

namespace warpwright::detail::reduce::indexed::gpu {

__device__ inline void sync_grid() {
  gridDim.x == 1 ? __syncthreads() : cooperative_groups::this_grid().sync();
}

/// Calls `visit(place)` for the places below `count`, shared among the whole grid.
template <class Visit>
__device__ __forceinline__ void share_out(std::int64_t count, Visit visit) {
#pragma unroll 1
  for (std::int64_t place = (blockIdx.x * blockDim.x) + threadIdx.x; place < count;
       place += std::int64_t{gridDim.x} * blockDim.x)
    visit(place);
}

/// For a fold whose cell is one word. `add(slot, word_of(value))` takes an item into shared memory,
/// and `merge(total, word)` takes a word that is not 0 into global memory.
template <class Stretch, class Word, int Quads, class Fold, class WordOf, class Add, class Merge>
__device__ __forceinline__ void fold_words(const Fold& fold, const table_job& job, WordOf word_of,
                                           Add add, Merge merge) {
  auto* table = reinterpret_cast<Word*>(dynamic_shared());
  for_each_stretch<Stretch>(job, std::int64_t{1} << 30, [&](const Stretch& items) {
    for (unsigned place = threadIdx.x; place <= items.cells; place += Fold::threads)
      table[place] = 0;
    __syncthreads();  // The table is empty.
    for_each_place<Quads>(fold, job, items, [&](unsigned place, auto value) {
      const Word word = word_of(value);
      if (items.misses(place)) return merge(job.totals + items.cell_at(place), word);
      // Ignored items go to a spare slot, since a branch round each atomic would cost more.
      add(table + smaller(place, unsigned{items.cells}), word);
    });
    __syncthreads();  // The items are in.
    for (unsigned place = threadIdx.x; place < items.cells; place += Fold::threads) {
      if (const Word word = table[place]; word != 0) merge(job.totals + items.cell_at(place), word);
    }
  });
  sync_grid();  // The totals are complete.
}

/// Opens a fold's `run`. `sample()` may read items, and if it can it does so before the grid's
/// wait.
template <class Sample>
__device__ __forceinline__ void open_totals(const table_job& job, int cell_words, Sample sample) {
  share_out(job.cells * cell_words, [&](std::int64_t word) { job.totals[word] = 0; });
  if (job.prepares && blockIdx.x == 0 && threadIdx.x == 0) *job.counters = {};
  job.source.map.edges ? prepare_edges(job.source) : sample();
  sync_grid();  // The totals are zero, and the edges are prepared.
  if (!job.source.map.edges) return;
  load_bin_guess(job.source);
  sample();
}

template <class Fold, class Stretch>
__global__ void __launch_bounds__(Fold::threads, 1)
    table_kernel(const __grid_constant__ Fold fold, const __grid_constant__ table_job job) {
  fold.template run<Stretch>(job);
}

}  // namespace warpwright::detail::reduce::indexed::gpu

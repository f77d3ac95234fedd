#pragma once

#include <cooperative_groups.h>

#include <cstdint>

#include "reduce/indexed/cuda/reader.cuh"

// The kernel that adds items into tables; `plan.hpp` has the idea. It is launched cooperatively,
// and grid syncs divide its phases. A fold has these members:
//
//   reading                      see `reader.cuh`
//   threads, quads               the block's size, and the quads that a thread loads at once
//   cell_words                   in global memory; all zeros is a cell with no items
//   slot_bytes, spare_slots, exact_words   see `fold_traits`
//   run(job)                     adds the items and writes the results, with the whole grid

namespace warpwright::detail::reduce::indexed::gpu {

/// Items that one table takes in, all of which belong to one part or are to be ignored.
struct stretch {
  std::int64_t begin;
  std::int64_t end;
  unsigned first_cell;
  unsigned cells;
  /// An item's cell less this is its place in the part.
  unsigned base;
};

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

/// The positions that hold items.
__device__ inline std::int64_t items_of(const table_job& job) {
  return job.source.made == term::stored ? job.starts[job.parts] : job.source.map.positions();
}

/// The part that holds a partitioned item. The whole block calls this.
__device__ inline int part_at(const table_job& job, std::int64_t position) {
  __shared__ int found;
#pragma unroll 1
  for (int part = static_cast<int>(threadIdx.x); part < job.parts; part += blockDim.x) {
    if (job.starts[part] <= position && position < job.starts[part + 1]) found = part;
  }
  __syncthreads();  // The part is stored.
  return found;
}

/// The block calls `visit(stretch)` for its share of the items, with a barrier after each call.
template <class Visit>
__device__ __forceinline__ void for_each_stretch(const table_job& job, std::int64_t longest,
                                                 Visit visit) {
  const bool is_partitioned = job.source.made == term::stored;
  const unsigned rereads = is_partitioned ? 1 : job.parts;
  const std::int64_t items = items_of(job);
  // Shares start on whole cache lines.
  const auto share =
      static_cast<std::int64_t>((static_cast<double>(items) / job.shares) + 128) & -128;
#pragma unroll 1
  for (unsigned work = blockIdx.x; work < job.shares * rereads; work += gridDim.x) {
    std::int64_t begin = work / rereads * share;
    const std::int64_t last = smaller(begin + share, items);
#pragma unroll 1
    while (begin < last) {
      const int part = is_partitioned ? part_at(job, begin) : static_cast<int>(work % rereads);
      const std::int64_t end =
          smaller(smaller(last, begin + longest), is_partitioned ? job.starts[part + 1] : last);
      const unsigned first_cell = part * job.part_cells;
      visit(stretch{
          begin, end, first_cell,
          static_cast<unsigned>(smaller<std::int64_t>(job.cells - first_cell, job.part_cells)),
          is_partitioned ? 0 : first_cell});
      __syncthreads();  // The table is free again.
      begin = end;
    }
  }
}

/// The block calls `visit(place, value)` for a stretch's items. One that is not in its part has the
/// place after the last, since a branch round each atomic would cost more.
template <int Quads, class Fold, class Visit>
__device__ __forceinline__ void for_each_place(const Fold& fold, const table_job& job,
                                               const stretch& items, Visit visit) {
  for_each_item<Fold::threads, Quads>(
      job.source, fold.reading, items.begin, items.end,
      [&]<class Value, int Count>(const cells_and_values<Value, Count>& read, int /*done*/) {
#pragma unroll
        for (int i = 0; i < Count; ++i)
          visit(smaller(read.cells[i] - items.base, items.cells), read.values[i]);
      });
}

/// For a fold whose cell is one word. `add(word, value)` takes an item into shared memory, and
/// `merge(total, word)` takes a word that is not 0 into global memory.
template <class Word, int Quads, class Fold, class Add, class Merge>
__device__ __forceinline__ void fold_words(const Fold& fold, const table_job& job, Add add,
                                           Merge merge) {
  auto* table = reinterpret_cast<Word*>(dynamic_shared());
  for_each_stretch(job, std::int64_t{1} << 30, [&](const stretch& items) {
    for (unsigned place = threadIdx.x; place <= items.cells; place += Fold::threads)
      table[place] = 0;
    __syncthreads();  // The table is empty.
    for_each_place<Quads>(fold, job, items,
                          [&](unsigned place, auto value) { add(table + place, value); });
    __syncthreads();  // The items are in.
    for (unsigned place = threadIdx.x; place < items.cells; place += Fold::threads) {
      if (const Word word = table[place]; word != 0)
        merge(job.totals + items.first_cell + place, word);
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

template <class Fold>
__global__ void __launch_bounds__(Fold::threads, 1)
    table_kernel(const __grid_constant__ Fold fold, const __grid_constant__ table_job job) {
  fold.run(job);
}

}  // namespace warpwright::detail::reduce::indexed::gpu

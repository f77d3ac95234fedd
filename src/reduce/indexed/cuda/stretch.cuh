#pragma once

#include <concepts>
#include <cstdint>

#include "reduce/indexed/cuda/item_loops.cuh"

// A stretch is the items that a block's table takes in at one time. It gives each cell a place, and
// the table has the places below `cells`. Each kind has these members:
//
//   place_of(cell)   for any cell, or `no_cell`
//   cell_at(place)   for a place in the table, or one that `misses`
//   misses(place)    whether the item must go straight to the totals; any other outside the table
//                    is ignored
//   for_each<Fold, Quads>(...)   see `for_each_item`

namespace warpwright::detail::reduce::indexed::gpu {

/// The table has all the cells of one part.
struct part_stretch {
  static constexpr bool is_cached = false;

  std::int64_t begin;
  std::int64_t end;
  unsigned first_cell;
  unsigned cells;
  /// An item's cell less this is its place in the part.
  unsigned base;

  __device__ unsigned place_of(unsigned cell) const { return cell - base; }
  __device__ unsigned cell_at(unsigned place) const { return first_cell + place; }
  __device__ static bool misses(unsigned /*place*/) { return false; }

  template <int Quads, class Fold, class Visit>
  __device__ __forceinline__ void for_each(const Fold& fold, const table_job& job,
                                           Visit visit) const {
    for_each_item<Fold::threads, Quads, /*IsLong=*/true>(job.source, fold.reading, begin, end,
                                                         visit);
  }
};

/// The table is a direct-mapped cache, and a place belongs to the first cell that asks for it. A
/// common cell usually asks first, so on average no cell misses for more than one item in `cells`.
struct cached_stretch {
  static constexpr bool is_cached = true;
  static constexpr unsigned cells = 1 << cache_bits;
  /// A cell that becomes common in the middle of a stretch misses until its end.
  static constexpr int longest = 16384;

  std::int64_t begin;
  std::int64_t end;
  unsigned* owners;

  __device__ unsigned place_of(unsigned cell) const {
    // Two common cells that meet in one block's cache do not meet in the others'.
    const unsigned place = cell * (0x9e3779b9U * ((2 * blockIdx.x) + 1)) >> (32 - cache_bits);
    unsigned owner = static_cast<volatile unsigned*>(owners)[place];
    if (owner == no_cell) owner = atomicCAS(owners + place, no_cell, cell);
    if (cell == no_cell) return no_cell;
    return owner == cell || owner == no_cell ? place : cells + cell;
  }
  __device__ unsigned cell_at(unsigned place) const {
    return place < cells ? static_cast<volatile unsigned*>(owners)[place] : missed_cell(place);
  }
  __device__ static unsigned missed_cell(unsigned place) { return place - cells; }
  __device__ static bool misses(unsigned place) { return place >= cells && place != no_cell; }

  template <int Quads, class Fold, class Visit>
  __device__ __forceinline__ void for_each(const Fold& fold, const table_job& job,
                                           Visit visit) const {
    for_each_striped_item<Fold::threads>(job.source, fold.reading, begin, end, visit);
  }
};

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

/// The items of each block's share, which starts on a whole cache line.
__device__ inline std::int64_t share_of(const table_job& job) {
  return static_cast<std::int64_t>((static_cast<double>(items_of(job)) / job.shares) + 128) & -128;
}

/// The block calls `visit(stretch)` for its share of the items, with a barrier after each call.
/// `visit` must pass a barrier before it asks for a place.
template <std::same_as<cached_stretch> Stretch, class Visit>
__device__ __forceinline__ void for_each_stretch(const table_job& job, std::int64_t /*longest*/,
                                                 Visit visit) {
  auto* owners = reinterpret_cast<unsigned*>(dynamic_shared() + job.owners_at);
  const std::int64_t share = share_of(job);
  const std::int64_t last = smaller((blockIdx.x + 1) * share, items_of(job));
#pragma unroll 1
  for (std::int64_t begin = blockIdx.x * share; begin < last; begin += Stretch::longest) {
    for (unsigned place = threadIdx.x; place < Stretch::cells; place += blockDim.x)
      owners[place] = no_cell;
    visit(Stretch{begin, smaller(begin + Stretch::longest, last), owners});
    __syncthreads();  // The table is free again.
  }
}

template <std::same_as<part_stretch> Stretch, class Visit>
__device__ __forceinline__ void for_each_stretch(const table_job& job, std::int64_t longest,
                                                 Visit visit) {
  const bool is_partitioned = job.source.made == term::stored;
  const unsigned rereads = is_partitioned ? 1 : job.parts;
  const std::int64_t items = items_of(job);
  const std::int64_t share = share_of(job);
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
      visit(part_stretch{
          begin, end, first_cell,
          static_cast<unsigned>(smaller<std::int64_t>(job.cells - first_cell, job.part_cells)),
          is_partitioned ? 0 : first_cell});
      __syncthreads();  // The table is free again.
      begin = end;
    }
  }
}

/// The block calls `visit(place, value)` for a stretch's items.
template <int Quads, class Fold, class Stretch, class Visit>
__device__ __forceinline__ void for_each_place(const Fold& fold, const table_job& job,
                                               const Stretch& items, Visit visit) {
  items.template for_each<Quads>(
      fold, job,
      [&]<class Value, int Count>(const cells_and_values<Value, Count>& read, int /*done*/) {
#pragma unroll
        for (int i = 0; i < Count; ++i) visit(items.place_of(read.cells[i]), read.values[i]);
      });
}

}  // namespace warpwright::detail::reduce::indexed::gpu

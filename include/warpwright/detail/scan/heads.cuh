#pragma once

#include <cstddef>
#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/scan/task.hpp>

// How each thread of a scan learns which of its items are heads: the first of a row or a segment.

namespace warpwright::detail::scan {

/// A tile with more than this many offsets for each item is crowded: it searches its offsets
/// instead of reading them all, and leaves checking them to a later kernel.
inline constexpr int crowded_offsets = 4;

/// The items that a scan by offsets covers.
struct scan_window {
  row_range items;
  /// Set if the offsets were checked beforehand and are bad. Nothing is written then.
  unsigned bad;
  /// Set if any tile is crowded.
  unsigned crowded;

  __device__ row_range items_to_write() const { return {items.begin, bad == 0 ? items.end : 0}; }
};

/// As `scan_offsets::first_from` over all the offsets, with a warp's width of them tested at once.
/// It counts the lanes that fall short, so that even bad offsets keep its results in order.
__device__ inline std::int64_t search_as_warp(const scan_offsets& offsets, std::int64_t item) {
  std::int64_t begin = 0;
  for (std::int64_t end = offsets.count(); begin < end;) {
    const std::int64_t step = ((end - begin) / warp_width) + 1;
    const std::int64_t index = begin + (step * (lane_index() + 1)) - 1;
    begin += step * __popc(__ballot_sync(all_lanes,
                                         static_cast<int>(index < end && offsets[index] < item)));
    end = smaller(end, begin + step - 1);
  }
  return begin;
}

/// Finds the window, and the index of each tile's first offset. Tiles past the window do not run,
/// so tile 0 and the tiles that do run are given all the offsets between them, even bad offsets.
template <int Threads>
__global__ void __launch_bounds__(Threads)
    find_first_offsets(const __grid_constant__ scan_task task, unsigned tiles, int tile_items,
                       scan_window* window, std::int64_t* first_offsets) {
  wait_for_prior_grid();
  const std::int64_t tile = ((std::int64_t{blockIdx.x} * Threads) + threadIdx.x) / warp_width;
  if (tile > tiles) return;
  const row_range covered = task.covered();
  const std::int64_t found = search_as_warp(task.offsets, tile * tile_items);
  if (lane_index() > 0) return;
  if (tile == 0) {
    *window = {covered, 0, 0};
    first_offsets[0] = 0;
  } else {
    first_offsets[tile] = tile * tile_items < covered.end ? found : task.offsets.count();
  }
}

/// The heads among this thread's `RowItems` items, which start at `first`, in rows of one length.
template <class Mask, int RowItems>
__device__ Mask row_heads(const divisor& length, std::int64_t first) {
  const std::int64_t past = first - (length.quotient(first) * length.value);
  const auto step = static_cast<int>(smaller<std::int64_t>(length.value, RowItems));
  Mask heads = 0;
  for (auto i =
           static_cast<int>(past == 0 ? 0 : smaller<std::int64_t>(length.value - past, RowItems));
       i < RowItems; i += step) {
    heads |= Mask{1} << i;
  }
  return first == 0 ? heads & ~Mask{1}
                    : heads;  // The first item needs none, and is quicker without.
}

/// As `row_heads`, for the offsets whose indices are in `[index, end)`.
template <class Mask, int RowItems>
__device__ Mask searched_heads(const scan_offsets& offsets, std::int64_t index, std::int64_t end,
                               std::int64_t first) {
  Mask heads = 0;
  index = offsets.first_from(first, index, end);
#pragma unroll 1
  for (int found = 0; found < RowItems && index < end; ++found) {
    const std::uint64_t place = static_cast<std::uint64_t>(offsets[index]) - first;
    if (place >= RowItems) break;
    heads |= Mask{1} << place;
    index = offsets.next_from(first + static_cast<int>(place) + 1, index + 1, end);
  }
  return heads;
}

/// Prefetches the offsets of a tile, as far as one line for each thread.
__device__ inline void prefetch_offsets(const scan_offsets& offsets,
                                        const std::int64_t* first_offsets, unsigned tile) {
  if (tile >= gridDim.x) return;
  const int bytes = offsets.table.wide ? 8 : 4;
  const std::int64_t index = first_offsets[tile] + (threadIdx.x * (line_bytes / bytes));
  if (index < first_offsets[tile + 1])
    prefetch_to_l2(static_cast<const std::byte*>(offsets.table.data) +
                   (offsets.index_in_table(index) * bytes));
}

/// As `row_heads`, for segments given by offsets. The block also checks its share of the offsets.
/// The whole block calls this. `words` is shared memory with a bit for each item of the tile.
template <class Mask, int RowItems>
__device__ Mask segment_heads(const scan_offsets& offsets, const std::int64_t* first_offsets,
                              scan_window* window, unsigned* words) {
  constexpr int word_bits = 32;
  const unsigned threads = blockDim.x;
  const unsigned tile_items = RowItems * threads;
  const std::int64_t begin = first_offsets[blockIdx.x];
  const std::int64_t end = first_offsets[blockIdx.x + 1];
  const std::int64_t tile_start = std::int64_t{blockIdx.x} * tile_items;
  const unsigned first = threadIdx.x * RowItems;
  if (end - begin > std::int64_t{crowded_offsets} * tile_items) {
    if (threadIdx.x == 0) window->crowded = 1;
    return searched_heads<Mask, RowItems>(offsets, begin, end, tile_start + first);
  }
  for (unsigned i = threadIdx.x; i < tile_items / word_bits; i += threads) words[i] = 0;
  __syncthreads();  // The words are zero.

  // The same offsets, in the table's order.
  const offset_table& table = offsets.table;
  const std::int64_t lowest = offsets.mirrored ? offsets.count() - end : begin;
  const auto count = static_cast<int>(larger<std::int64_t>(end - begin, 0));
  const auto mark_all = [&]<class Offset>(const Offset* own) {
    constexpr int batch = 16 / sizeof(Offset);  // Pairs of loads in flight.
    const int least = lowest == 0 ? 0 : -1;
    bool are_good = true;
#pragma unroll 1
    for (auto next = static_cast<int>(threadIdx.x); next < count; next += batch * threads) {
      Offset loaded[batch][2];
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        const int index = smaller<int>(next + (i * threads), count - 1);
        loaded[i][0] = own[larger(index - 1, least)];
        loaded[i][1] = own[index];
      }
#pragma unroll
      for (const auto& [before, offset] : loaded) {
        are_good &= table.spans(before, offset);
        const auto place = static_cast<std::uint64_t>(offsets.mirror(offset)) - tile_start;
        if (place < tile_items) atomicOr(&words[place / word_bits], 1U << (place % word_bits));
      }
    }
    return are_good;
  };
  const bool are_good = table.wide
                            ? mark_all(static_cast<const std::int64_t*>(table.data) + lowest)
                            : mark_all(static_cast<const std::int32_t*>(table.data) + lowest);
#pragma unroll 1
  for (auto next = static_cast<int>(threadIdx.x); !are_good && next < count; next += threads)
    table.check(lowest + next, table[lowest + next]);
  __syncthreads();  // The words are complete.

  const unsigned last_word = (first + RowItems - 1) / word_bits;
  const auto word = [&](unsigned index) {
    return words[smaller((first / word_bits) + index, last_word)];
  };
  const std::uint64_t bits = __funnelshift_r(word(0), word(1), first) |
                             (std::uint64_t{__funnelshift_r(word(1), word(2), first)} << word_bits);
  return static_cast<Mask>(bits & (~std::uint64_t{0} >> (64 - RowItems)));
}

}  // namespace warpwright::detail::scan

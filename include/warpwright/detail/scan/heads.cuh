#pragma once

#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/core/offsets.hpp>

// How each thread of a scan learns which of its items are heads: the first of a row or a segment.

namespace warpwright::detail::scan {

/// A tile's size sets how a float scan groups its additions, so this is not for tuning.
inline constexpr int scan_threads = 256;

/// The items that a scan by offsets covers.
struct scan_window {
  row_range items;
  /// Set if the offsets were checked beforehand and are bad. Nothing is written then.
  unsigned bad;

  __device__ row_range items_to_write() const { return {items.begin, bad == 0 ? items.end : 0}; }
};

/// Finds the window, and the index of each tile's first offset. Tiles past the window do not run,
/// so tile 0 and the tiles that do run are given all the offsets between them, even bad offsets.
template <int TileItems>
__global__ void find_first_offsets(const offset_table offsets, unsigned tiles, scan_window* window,
                                   std::int64_t* first_offsets) {
  const std::int64_t tile = (std::int64_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (tile > tiles) return;
  const row_range covered = offsets.covered();
  const std::int64_t found = offsets.first_from(tile * TileItems);
  if (tile == 0) {
    *window = {covered, 0};
    first_offsets[0] = 0;
  } else {
    first_offsets[tile] = tile * TileItems < covered.end ? found : offsets.segments + 1;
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
  return heads;
}

/// As `row_heads`, for segments given by offsets. The block also checks its share of the offsets.
/// The whole block calls this. `words` is shared memory with a bit for each item of the tile.
template <class Mask, int RowItems>
__device__ Mask segment_heads(const offset_table& offsets, const std::int64_t* first_offsets,
                              unsigned* words) {
  constexpr int word_bits = 32;
  constexpr int tile_words = RowItems * scan_threads / word_bits;
  const std::int64_t end = first_offsets[blockIdx.x + 1];
  const std::int64_t tile_start = std::int64_t{blockIdx.x} * RowItems * scan_threads;
  std::int64_t next = first_offsets[blockIdx.x] + threadIdx.x;
  for (unsigned i = threadIdx.x; i < tile_words; i += scan_threads) words[i] = 0;
  __syncthreads();  // The words are zero.

  constexpr int batch = 4;  // Loads in flight.
  for (; next < end; next += batch * scan_threads) {
    std::int64_t loaded[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i)
      loaded[i] = offsets[smaller(next + (i * scan_threads), end - 1)];
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      const std::int64_t index = next + (i * scan_threads);
      if (index >= end) break;
      offsets.check(index, loaded[i]);  // A neighbour has just loaded offset `index - 1` into L1.
      const auto place = static_cast<std::uint64_t>(loaded[i]) - tile_start;
      if (place < RowItems * scan_threads)
        atomicOr(&words[place / word_bits], 1U << (place % word_bits));
    }
  }
  __syncthreads();  // The words are complete.

  // No row's bits lie in more than two words.
  static_assert(RowItems + word_bits - smaller(RowItems & -RowItems, word_bits) <= 2 * word_bits);
  const unsigned first = threadIdx.x * RowItems;
  const std::uint64_t bits =
      words[first / word_bits] |
      (std::uint64_t{words[(first + RowItems - 1) / word_bits]} << word_bits);
  return static_cast<Mask>((bits >> (first % word_bits)) & (~std::uint64_t{0} >> (64 - RowItems)));
}

}  // namespace warpwright::detail::scan

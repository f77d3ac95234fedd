#pragma once

#include <cstdint>

#include <warpwright/cuda/arch/memory.cuh>
#include <warpwright/cuda/arch/warp.cuh>

#include "core/exact/state.hpp"

namespace warpwright::detail::gpu {

/// A lane's column of one sum in a `block_state`: a sink, as in `terms.hpp`.
struct column_sink {
  /// Words between a digit and the next: a row of positive columns, then a row of negative ones.
  static constexpr int digit_words = 2 * warp_width;

  std::uint32_t* column;
  int floor;

  /// Each atomic returns the old digit, which shows whether it wrapped, and the carry joins the
  /// next addition. With the signs kept apart a carry rarely goes further.
  __device__ void add(bool negative, std::uint64_t magnitude, int exponent) const {
    const auto position = static_cast<unsigned>(exponent - floor);
    const unsigned shift = position % digit_bits;
    std::uint32_t* digit =
        column + (position / digit_bits * digit_words) + (negative ? warp_width : 0);

    std::uint32_t piece = static_cast<std::uint32_t>(magnitude) << shift;
    std::uint64_t rest = (magnitude >> (digit_bits - shift)) + wraps(digit, piece);
    piece = static_cast<std::uint32_t>(rest);
    piece = static_cast<std::uint32_t>(rest >> digit_bits) + wraps(digit + digit_words, piece);
#pragma unroll 1
    for (digit += 2 * digit_words; piece != 0; digit += digit_words) piece = wraps(digit, piece);
  }

 private:
  __device__ static std::uint32_t wraps(std::uint32_t* digit, std::uint32_t piece) {
    return atomicAdd(digit, piece) > ~piece ? 1 : 0;
  }
};

/// A block's exact state in shared memory. Shared memory has fast atomics for 32 bits only, so the
/// digits are unsigned and carried at once. Each lane has a column of them in its own bank, which
/// it shares with that lane of the other warps.
template <class Layout>
struct alignas(vector_bytes) block_state {
  static constexpr int digits = Layout::words - non_finite_words;

  std::uint32_t columns[digits][column_sink::digit_words];
  /// The columns' totals, laid out as in `state.hpp`.
  std::int64_t words[Layout::words];

  /// The whole block calls this, then a barrier.
  __device__ void clear() {
    auto* vectors = reinterpret_cast<uint4*>(this);
    for (unsigned i = threadIdx.x; i < sizeof(*this) / vector_bytes; i += blockDim.x)
      vectors[i] = {};
  }

  __device__ column_sink sum() { return {&columns[0][lane_index()], Layout::floor}; }
  __device__ column_sink squares() {
    constexpr int first = Layout::has_squares ? Layout::sum_digits : 0;
    return {&columns[first][lane_index()], 2 * Layout::floor};
  }

  /// `flags` as from `non_finite_flag`.
  __device__ void note_non_finite(unsigned flags) {
    for (int word = 0; word < non_finite_words; ++word) {
      if ((flags >> word & 1) != 0) atomicOr(reinterpret_cast<unsigned*>(&words[word]), 1);
    }
  }

  /// Fills `words`, each below 2^37 in magnitude. The whole block calls this, between barriers.
  __device__ void total_columns() {
    const int lane = lane_index();
    for (unsigned i = threadIdx.x / warp_width; i < digits; i += blockDim.x / warp_width) {
      const std::uint32_t plus = columns[i][lane];
      const std::uint32_t minus = columns[i][warp_width + lane];
      // In halves, since the warp's own adder has 32 bits.
      const int low =
          __reduce_add_sync(all_lanes, static_cast<int>((plus & 0xffff) - (minus & 0xffff)));
      const int high = __reduce_add_sync(all_lanes, static_cast<int>((plus >> 16) - (minus >> 16)));
      if (lane == 0) words[non_finite_words + i] = (std::int64_t{high} * 0x10000) + low;
    }
  }
};

/// A word of the grid's state counts, in its low bits, the blocks that have added to it. The other
/// 51 bits hold the sum of that many words of a `block_state`.
inline constexpr int arrival_bits = 13;
inline constexpr int max_merging_blocks = (1 << arrival_bits) - 1;

/// Adds a block's words to the grid's; one warp calls it. The block that completes the first word
/// gets true, and the totals in `words`, and leaves `grid_words` zero. Since each word says itself
/// whether it is complete, this takes one round trip to L2 and no fence.
template <int Words>
__device__ bool merge_into_grid(std::int64_t (&words)[Words], unsigned long long* grid_words) {
  constexpr int rounds = divide_up(Words, warp_width);
  const auto complete = [](unsigned long long word) {
    return (word & max_merging_blocks) == gridDim.x;
  };
  unsigned long long totals[rounds] = {};
#pragma unroll
  for (int round = 0; round < rounds; ++round) {
    const int i = (round * warp_width) + lane_index();
    if (i >= Words) break;
    const unsigned long long mine = (static_cast<unsigned long long>(words[i]) << arrival_bits) + 1;
    totals[round] = atomicAdd(grid_words + i, mine) + mine;
  }
  if ((__ballot_sync(all_lanes, static_cast<int>(complete(totals[0]))) & 1) == 0) return false;

#pragma unroll
  for (int round = 0; round < rounds; ++round) {
    const int i = (round * warp_width) + lane_index();
    if (i >= Words) break;
    // Every block has begun its additions, so this wait is short and cannot deadlock.
    while (!complete(totals[round])) totals[round] = load_relaxed(grid_words + i);
    grid_words[i] = 0;
    words[i] = static_cast<std::int64_t>(totals[round]) >> arrival_bits;
  }
  __syncwarp();  // Any lane may now read all the words.
  return true;
}

}  // namespace warpwright::detail::gpu

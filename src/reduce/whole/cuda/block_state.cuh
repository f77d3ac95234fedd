#pragma once

#include <cstdint>

#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>

#include "exact/superaccumulator.hpp"

namespace warpwright::detail::reduce::gpu {

/// A lane's column of one sum in a `block_state`: a sink, as in `terms.hpp`.
struct column_sink {
  /// Words between a digit and the next: a row of positive columns, then a row of negative ones.
  static constexpr int digit_words = 2 * warp_width;

  std::uint32_t* column;
  int floor;

  /// Each atomic returns the old digit, which shows whether it wrapped, and the carry joins the
  /// next addition. With the signs kept apart a carry rarely goes further. The whole warp calls
  /// this and stays together: lanes that left the loop on their own would be slow to join up again.
  __device__ void add(bool negative, std::uint64_t magnitude, int exponent) const {
    const auto position = static_cast<unsigned>(exponent - floor);
    const unsigned shift = position % exact::digit_bits;
    std::uint32_t* digit =
        column + (position / exact::digit_bits * digit_words) + (negative ? warp_width : 0);

    std::uint32_t piece = static_cast<std::uint32_t>(magnitude) << shift;
    std::uint64_t rest = (magnitude >> (exact::digit_bits - shift)) + wraps(digit, piece);
    piece = static_cast<std::uint32_t>(rest);
    piece =
        static_cast<std::uint32_t>(rest >> exact::digit_bits) + wraps(digit + digit_words, piece);
#pragma unroll 1
    for (digit += 2 * digit_words; __any_sync(all_lanes, static_cast<int>(piece != 0)) != 0;) {
      piece = wraps(piece != 0 ? digit : column, piece);  // Adding zero is harmless, in bounds.
      digit += digit_words;
    }
  }

 private:
  __device__ static std::uint32_t wraps(std::uint32_t* digit, std::uint32_t piece) {
    return atomicAdd(digit, piece) > ~piece ? 1 : 0;
  }
};

/// A block's superaccumulator in shared memory. Shared memory has fast atomics for 32 bits only, so
/// the digits are unsigned and carries propagate at once. Each lane has a column of digits in its
/// own bank, and shares that column with the same lane of the other warps.
template <class Layout>
struct alignas(vector_bytes) block_state {
  static constexpr int digits = Layout::words - exact::non_finite_words;

  std::uint32_t columns[digits][column_sink::digit_words];
  /// The columns' totals, laid out as in `superaccumulator.hpp`.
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
    for (int word = 0; word < exact::non_finite_words; ++word) {
      if ((flags >> word & 1) != 0) atomicOr(reinterpret_cast<unsigned*>(&words[word]), 1);
    }
  }

  /// Fills `words`, each below 2^37 in magnitude. The whole block calls this, between barriers.
  __device__ void total_columns() {
    const int lane = lane_index();
    for (unsigned i = threadIdx.x / warp_width; i < digits; i += blockDim.x / warp_width) {
      const std::uint32_t plus = columns[i][lane];
      const std::uint32_t minus = columns[i][warp_width + lane];
      // Summed in 16-bit halves, since the warp reduction instruction has only 32 bits.
      const int low =
          __reduce_add_sync(all_lanes, static_cast<int>((plus & 0xffff) - (minus & 0xffff)));
      const int high = __reduce_add_sync(all_lanes, static_cast<int>((plus >> 16) - (minus >> 16)));
      // Every lane stores the total, because a test for one lane would make the warp diverge round
      // the loop.
      words[exact::non_finite_words + i] = (std::int64_t{high} * 0x10000) + low;
    }
  }
};

}  // namespace warpwright::detail::reduce::gpu

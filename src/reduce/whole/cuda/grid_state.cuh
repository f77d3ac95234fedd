#pragma once

#include <cstdint>

#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>

#include "exact/wide_number.hpp"

namespace warpwright::detail::reduce::gpu {

/// A word of the grid's state counts, in its low bits, the blocks that have added to it. The other
/// 51 bits hold the sum of those blocks' words.
inline constexpr int arrival_bits = 13;
inline constexpr int max_merging_blocks = (1 << arrival_bits) - 1;

/// The grid's superaccumulator in global memory: zero before a kernel, and after it.
template <int Words>
struct grid_state {
  /// L2 serialises the atomics on a cache line, so the words are spread over 4 KiB.
  static constexpr int spacing = 4096 / sizeof(std::int64_t) / Words;

  unsigned long long words[Words][spacing];

  /// Prefetches the words into L2 before the merge needs them. One block calls this.
  __device__ void prefetch() const {
    if (threadIdx.x < Words) prefetch_to_l2(words[threadIdx.x]);
  }

  /// Adds a block's words; one warp calls this. The block that completes the first word gets true,
  /// and the totals in `mine`. Since each word carries its own arrival count, the merge takes one
  /// round trip to L2 and no fence, where `arrives_last` would take two trips and a fence.
  __device__ bool merge(std::int64_t (&mine)[Words]) {
    constexpr int rounds = divide_up(Words, warp_width);
    unsigned long long totals[rounds] = {};
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      const int i = (round * warp_width) + lane_index();
      if (i >= Words) break;
      const auto counted = (static_cast<unsigned long long>(mine[i]) << arrival_bits) + 1;
      totals[round] = atomicAdd(words[i], counted) + counted;
    }
    if ((__ballot_sync(all_lanes, static_cast<int>(complete(totals[0]))) & 1) == 0) return false;

#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      const int i = (round * warp_width) + lane_index();
      if (i >= Words) break;
      // Every block has begun its additions, so this wait is short and cannot deadlock.
      while (!complete(totals[round])) totals[round] = load_relaxed(words[i]);
      words[i][0] = 0;
      mine[i] = static_cast<std::int64_t>(totals[round]) >> arrival_bits;
    }
    __syncwarp();  // Any lane may now read all of `mine`.
    return true;
  }

 private:
  __device__ static bool complete(unsigned long long word) {
    return (word & max_merging_blocks) == gridDim.x;
  }
};

/// Where the digits that are not zero lie. A whole warp calls it.
template <int Count>
__device__ exact::digit_range warp_used_digits(const std::int64_t* digits) {
  exact::digit_range used;
#pragma unroll
  for (int first = 0; first < Count; first += warp_width) {
    const int i = first + lane_index();
    const auto found =
        static_cast<int>(__ballot_sync(all_lanes, static_cast<int>(i < Count && digits[i] != 0)));
    if (found != 0)
      used = {used.end == 0 ? first + __ffs(found) - 1 : used.begin,
              first + warp_width - __clz(found)};
  }
  return used;
}

}  // namespace warpwright::detail::reduce::gpu

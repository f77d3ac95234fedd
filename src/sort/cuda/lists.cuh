#pragma once

#include <cstdint>

#include <warpwright/detail/ptx/warp.cuh>

#include "sort/cuda/plan.hpp"

// Adding segments to the lists that later kernels work through. Only bad offsets could overfill
// them.

namespace warpwright::detail::sort::gpu {

/// `size` indexes `medium_lengths`.
__device__ inline void list_medium(const sort_segments& lists, int size, const key_span& keys) {
  const unsigned place = atomicAdd(&lists.counts->mediums[size], 1);
  if (place < lists.medium_room[size]) lists.mediums[size][place] = keys;
}

/// Lists each lane's segment, unless it is short. The whole warp calls it.
__device__ inline void list_longer(const sort_segments& lists, const key_span& own) {
  const int tile_length = lists.tile_length;
  if (own.length > short_length && own.length <= longest_medium) {
    constexpr int longest_small = medium_lengths[0];
    list_medium(lists, own.length > longest_small ? 1 : 0, own);
  }
  for (unsigned left = __ballot_sync(all_lanes, own.length > longest_medium ? 1 : 0); left != 0;
       left &= left - 1) {
    const key_span keys = shuffle(own, __ffs(static_cast<int>(left)) - 1);
    const auto tiles = static_cast<unsigned>(divide_up<std::int64_t>(keys.length, tile_length));
    unsigned long long before = 0;
    if (lane_index() == 0) before = atomicAdd(&lists.counts->longs, (1ULL << 32) + tiles);
    before = shuffle(before, 0);
    const std::int64_t place = before >> 32;
    const auto first_tile = static_cast<unsigned>(before);
    if (place >= lists.long_room || std::int64_t{first_tile} + tiles > lists.tile_room) continue;
    if (lane_index() == 0) lists.longs[place] = {keys, first_tile};
    for (unsigned i = lane_index(); i < tiles; i += warp_width)
      lists.tile_owners[first_tile + i] = place;
  }
  __syncwarp();  // Only brings the lanes together again: later kernels read the lists.
}

}  // namespace warpwright::detail::sort::gpu

#pragma once

#include <cstddef>
#include <cstdint>

#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>

// Staging a stretch of global memory in shared memory with `cp.async`. Neighbouring threads copy
// neighbouring items, so the loads coalesce however the stage is then read.

namespace warpwright::detail {

/// A warp starts to copy the first `count` of `Most` vectors, with no loop and no branch. Vector
/// `lane + round` goes to the shared address `place(lane, round)`, where `round` is a multiple of
/// 32 that is known at compile time.
template <int Most, class Place>
__device__ __forceinline__ void stage_vectors(const void* first, int count, Place place) {
  const unsigned lane = threadIdx.x % warp_width;
  const uint4* from = static_cast<const uint4*>(first) + lane;
  const int left = count - static_cast<int>(lane);
#pragma unroll
  for (int round = 0; round < Most; round += warp_width)
    copy_async_if<vector_bytes>(round < left, place(lane, round), from + round);
}

/// Starts to copy one item.
template <class Item>
__device__ __forceinline__ void stage_item(Item* stage, const Item* from) {
  // `cp.async` moves nothing narrower than a word.
  if constexpr (sizeof(Item) == alignof(Item) && sizeof(Item) >= 4) {
    copy_async_if<sizeof(Item)>(true, shared_address(stage), from);
  } else {
    *stage = *from;
  }
}

/// A group of `Threads`, which is a warp or a whole block, starts to copy `count` items. Items are
/// `from_stride` bytes apart in global memory, and `to_stride` bytes apart in the stage.
template <class Item, int Threads, int Unroll = 4>
__device__ __forceinline__ void stage_items(void* stage, const void* first, int count,
                                            int from_stride = sizeof(Item),
                                            int to_stride = sizeof(Item)) {
  const unsigned member = Threads == warp_width ? threadIdx.x % warp_width : threadIdx.x;
#pragma unroll Unroll
  for (auto i = static_cast<int>(member); i < count; i += Threads) {
    const void* from = static_cast<const std::byte*>(first) + (i * from_stride);
    if constexpr (sizeof(Item) >= 4) {
      copy_async_if<sizeof(Item)>(true, shared_address(stage) + (i * to_stride), from);
    } else {
      // `cp.async` moves nothing narrower than a word.
      *reinterpret_cast<Item*>(static_cast<std::byte*>(stage) + (i * to_stride)) =
          *static_cast<const Item*>(from);
    }
  }
}

/// After this, every thread of the group may read all that the group has staged.
template <int Threads = warp_width>
__device__ __forceinline__ void finish_staging() {
  wait_for_copies();
  // Every other thread's copies have landed too.
  if constexpr (Threads == warp_width) {
    __syncwarp();
  } else {
    __syncthreads();
  }
}

}  // namespace warpwright::detail

#pragma once

#include <warpwright/cuda/warp/reduce.cuh>
#include <warpwright/detail/core/block_storage.cuh>

namespace warpwright {

/// Combines one value from each thread, in thread order, and returns the result in thread 0. The
/// block may have any shape whose thread count is a multiple of 32, and all of it must call. Put a
/// `__syncthreads()` between two uses of one storage. `combine(a, b)` needs to be associative only.
template <class T, class Combine, int MaxThreads>
__device__ T block_reduce(T value, Combine combine, block_storage<T, MaxThreads>& storage) {
  value = warp_reduce(value, combine);
  if (lane_index() == 0) storage[detail::warp_index()] = value;
  __syncthreads();  // Every warp's total is stored.
  if (detail::warp_index() > 0) return value;
  if (lane_index() < detail::block_warps()) value = storage[lane_index()];
  return warp_reduce(value, combine, detail::block_warps());
}

}  // namespace warpwright

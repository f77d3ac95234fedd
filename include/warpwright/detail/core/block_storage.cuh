#pragma once

#include <warpwright/detail/core/standard.hpp>
#include <warpwright/detail/ptx/warp.cuh>

namespace warpwright {

/// Shared memory for a block's reduction or scan: one value for each warp of the largest block.
template <class T, int MaxThreads = 1024>
struct block_storage {
  __device__ T& operator[](int warp) { return reinterpret_cast<T*>(bytes)[warp]; }

  // Raw bytes, because a `__shared__` variable may not have a constructor.
  alignas(T) std::byte bytes[MaxThreads / warp_width * sizeof(T)];
};

namespace detail {

// For blocks of any shape.

__device__ inline int block_warps() {
  return static_cast<int>(blockDim.x * blockDim.y * blockDim.z) / warp_width;
}

__device__ inline int warp_index() {
  return static_cast<int>((((threadIdx.z * blockDim.y) + threadIdx.y) * blockDim.x) + threadIdx.x) /
         warp_width;
}

}  // namespace detail
}  // namespace warpwright

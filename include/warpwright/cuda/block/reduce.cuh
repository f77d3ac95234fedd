#pragma once

#include <cstddef>

#include <warpwright/cuda/warp/reduce.cuh>

namespace warpwright {

/// Shared memory for `block_reduce`: one value for each warp of the largest block.
template <class T>
struct block_reduce_storage {
  static constexpr int max_warps = 1024 / warp_width;

  __device__ T& operator[](int warp) { return reinterpret_cast<T*>(bytes)[warp]; }

  // Raw bytes, because a `__shared__` variable may not have a constructor.
  alignas(T) std::byte bytes[max_warps * sizeof(T)];
};

/// Combines one value from each thread, in thread order, and returns the result in thread 0. The
/// block may have any shape whose thread count is a multiple of 32, and all of it must call. Put a
/// `__syncthreads()` between two uses of one storage. `combine(a, b)` needs to be associative only.
template <class T, class Combine>
__device__ T block_reduce(T value, Combine combine, block_reduce_storage<T>& storage) {
  const int warps = static_cast<int>(blockDim.x * blockDim.y * blockDim.z) / warp_width;
  const auto thread =
      static_cast<int>((((threadIdx.z * blockDim.y) + threadIdx.y) * blockDim.x) + threadIdx.x);

  value = warp_reduce(value, combine);
  if (lane_index() == 0) storage[thread / warp_width] = value;
  __syncthreads();  // Every warp's total is stored.
  if (thread >= warp_width) return value;
  if (thread < warps) value = storage[thread];
  return warp_reduce(value, combine, warps);
}

}  // namespace warpwright

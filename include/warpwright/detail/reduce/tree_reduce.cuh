#pragma once

#include <warpwright/cuda/warp/reduce.cuh>

// Shared-memory trees over a one-dimensional block, for the named strategies. `slots` has room for
// a value from each thread, and the result is in thread 0. The trees pair neighbours, as
// `block_reduce` does, so they keep order and all give the same bits.

namespace warpwright::detail::reduce {

/// Joins each group of `width` threads with the group after it. A slot is written only by the level
/// that reads it, so one barrier a level is enough.
template <class T, class Combine>
__device__ T tree_level(T value, Combine combine, T* slots, unsigned width) {
  const unsigned place = threadIdx.x & ((2 * width) - 1);
  if (place == width) slots[threadIdx.x] = value;
  __syncthreads();  // The later groups' totals are stored.
  if (place != 0 || threadIdx.x + width >= blockDim.x) return value;
  return combine(value, slots[threadIdx.x + width]);
}

/// Finishes in the first warp, once at most 32 groups of `width` threads are left.
template <class T, class Combine>
__device__ T shuffle_tail(T value, Combine combine, T* slots, unsigned width) {
  if ((threadIdx.x & (width - 1)) == 0) slots[threadIdx.x] = value;
  __syncthreads();  // Every group's total is stored.
  if (threadIdx.x >= warp_width) return value;
  const unsigned groups = blockDim.x / width;
  if (threadIdx.x < groups) value = slots[threadIdx.x * width];
  return warp_reduce(value, combine, static_cast<int>(groups));
}

template <class T, class Combine>
__device__ T tree_reduce(T value, Combine combine, T* slots) {
#pragma unroll 1
  for (unsigned width = 1; width < blockDim.x; width *= 2) {
    value = tree_level(value, combine, slots, width);
  }
  return value;
}

template <class T, class Combine>
__device__ T tree_shuffle_reduce(T value, Combine combine, T* slots) {
  unsigned width = 1;
#pragma unroll 1
  for (; width * warp_width < blockDim.x; width *= 2) {
    value = tree_level(value, combine, slots, width);
  }
  return shuffle_tail(value, combine, slots, width);
}

/// `tree_shuffle_reduce` as straight-line code for each block size: `Width` is a constant at every
/// level, and a block leaves for the tail at the level that its size calls for.
template <unsigned Width = 1, class T, class Combine>
__device__ T unrolled_tree_reduce(T value, Combine combine, T* slots) {
  if constexpr (Width < warp_width) {
    if (Width * warp_width < blockDim.x) {
      value = tree_level(value, combine, slots, Width);
      return unrolled_tree_reduce<2 * Width>(value, combine, slots);
    }
  }
  return shuffle_tail(value, combine, slots, Width);
}

}  // namespace warpwright::detail::reduce

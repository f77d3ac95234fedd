#pragma once

#include <warpwright/detail/core/hardware.cuh>

// The tests define WARPWRIGHT_PORTABLE_LANES to run the layer for AMD GPUs on an NVIDIA GPU.
#if defined(__HIP__) || defined(WARPWRIGHT_PORTABLE_LANES)
#include <warpwright/detail/portable/lanes.cuh>
namespace warpwright::detail {
namespace this_warp = portable_lanes;
}
#else
#include <warpwright/detail/ptx/lanes.cuh>
namespace warpwright::detail {
namespace this_warp = ptx_lanes;
}
#endif

namespace warpwright {

/// The thread's place in its warp.
__device__ inline int lane_index() { return detail::this_warp::lane_index(); }

namespace detail {

using this_warp::lower_lanes;

/// This warp's index in its block, in a form that the compiler knows to be the same in all lanes.
__device__ inline int block_warp() {
  return static_cast<int>(this_warp::shuffle(threadIdx.x / warp_width, 0));
}

/// This warp's index in a one-dimensional grid. `grid_warps` is the number of warps in the grid.
__device__ inline std::int64_t grid_warp() {
  return (std::int64_t{blockIdx.x} * (blockDim.x / warp_width)) + block_warp();
}
__device__ inline std::int64_t grid_warps() {
  return std::int64_t{gridDim.x} * (blockDim.x / warp_width);
}

/// Applies `move` to each 32-bit word of a value of any trivially copyable type.
template <class T, class Move>
__device__ T move_words(T value, Move move) {
  std::uint32_t words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, static_cast<const void*>(&value), sizeof(T));
#pragma unroll
  for (std::uint32_t& word : words) word = move(word);
  memcpy(static_cast<void*>(&value), words, sizeof(T));
  return value;
}

}  // namespace detail

/// The value of lane `source` modulo 32. The whole warp must call it.
template <class T>
__device__ T shuffle(const T& value, int source) {
  return detail::move_words(
      value, [=](std::uint32_t word) { return detail::this_warp::shuffle(word, source); });
}

/// The value of the lane `distance` lower, or this lane's own where there is none. The whole warp
/// must call it.
template <class T>
__device__ T shuffle_up(const T& value, int distance) {
  return detail::move_words(
      value, [=](std::uint32_t word) { return detail::this_warp::shuffle_up(word, distance); });
}

/// The value of the lane `distance` higher, or this lane's own where there is none. The whole warp
/// must call it.
template <class T>
__device__ T shuffle_down(const T& value, int distance) {
  return detail::move_words(
      value, [=](std::uint32_t word) { return detail::this_warp::shuffle_down(word, distance); });
}

/// The value of the lane whose index differs from this one's in the bits of `mask`. The whole warp
/// must call it.
template <class T>
__device__ T shuffle_xor(const T& value, int mask) {
  return detail::move_words(
      value, [=](std::uint32_t word) { return detail::this_warp::shuffle_xor(word, mask); });
}

}  // namespace warpwright

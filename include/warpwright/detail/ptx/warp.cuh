#pragma once

#include <cstdint>

#include <warpwright/detail/core/cuda_requirements.cuh>

namespace warpwright {

inline constexpr int warp_width = 32;
inline constexpr unsigned all_lanes = 0xffffffffU;

/// The thread's place in its warp.
__device__ inline int lane_index() {
  int lane = 0;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

namespace detail {

/// This warp's index in its block, in a form that the compiler knows to be the same in all lanes.
__device__ inline int block_warp() {
  return static_cast<int>(__shfl_sync(all_lanes, threadIdx.x / warp_width, 0));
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
      value, [=](std::uint32_t word) { return __shfl_sync(all_lanes, word, source); });
}

/// The value of the lane `distance` lower, or this lane's own where there is none. The whole warp
/// must call it.
template <class T>
__device__ T shuffle_up(const T& value, int distance) {
  return detail::move_words(
      value, [=](std::uint32_t word) { return __shfl_up_sync(all_lanes, word, distance); });
}

/// The value of the lane `distance` higher, or this lane's own where there is none. The whole warp
/// must call it.
template <class T>
__device__ T shuffle_down(const T& value, int distance) {
  return detail::move_words(
      value, [=](std::uint32_t word) { return __shfl_down_sync(all_lanes, word, distance); });
}

/// The value of the lane whose index differs from this one's in the bits of `mask`. The whole warp
/// must call it.
template <class T>
__device__ T shuffle_xor(const T& value, int mask) {
  return detail::move_words(
      value, [=](std::uint32_t word) { return __shfl_xor_sync(all_lanes, word, mask); });
}

}  // namespace warpwright

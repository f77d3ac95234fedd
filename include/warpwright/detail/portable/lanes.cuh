#pragma once

#include <warpwright/detail/portable/wavefront.cuh>

// The functions of `ptx/lanes.cuh`, which documents them, for a wavefront of either width. A warp
// is an aligned run of 32 lanes in its wavefront, and never reads a lane or a vote outside that
// run, so the two warps of one wavefront may take different branches.

namespace warpwright::detail::portable_lanes {

__device__ inline int lane_index() { return static_cast<int>(wavefront::lane() % warp_width); }

/// The place in the wavefront of this warp's lane 0.
__device__ inline unsigned first_lane() { return wavefront::lane() / warp_width * warp_width; }

__device__ inline std::uint32_t shuffle(std::uint32_t word, int source) {
  return wavefront::read_lane(word, first_lane() + (static_cast<unsigned>(source) % warp_width));
}

__device__ inline std::uint32_t shuffle_up(std::uint32_t word, int distance) {
  const int lane = lane_index();
  return shuffle(word, lane >= distance ? lane - distance : lane);
}

__device__ inline std::uint32_t shuffle_down(std::uint32_t word, int distance) {
  const int lane = lane_index();
  return shuffle(word, lane + distance < warp_width ? lane + distance : lane);
}

__device__ inline std::uint32_t shuffle_xor(std::uint32_t word, int mask) {
  return shuffle(word, lane_index() ^ mask);
}

__device__ inline unsigned ballot(bool vote) {
  return static_cast<unsigned>(wavefront::ballot(vote) >> first_lane());
}

__device__ inline void synchronize() { wavefront::synchronize(); }

__device__ inline unsigned lower_lanes() { return (1U << lane_index()) - 1; }

__device__ inline unsigned sum(unsigned value) {
#pragma unroll
  for (int mask = 1; mask < warp_width; mask *= 2) value += shuffle_xor(value, mask);
  return value;
}

template <int Lanes = warp_width>
__device__ unsigned running_sum(unsigned value) {
#pragma unroll
  for (int distance = 1; distance < Lanes; distance *= 2) {
    const unsigned lower = shuffle_up(value, distance);
    if (lane_index() >= distance) value += lower;
  }
  return value;
}

template <int Bits>
__device__ unsigned lanes_matching(unsigned value) {
  unsigned lanes = all_lanes;
#pragma unroll
  for (int bit = 0; bit < Bits; ++bit) {
    const bool set = ((value >> bit) & 1) != 0;
    lanes &= ballot(set) ^ (set ? 0 : all_lanes);
  }
  return lanes;
}

}  // namespace warpwright::detail::portable_lanes

#pragma once

#include <warpwright/detail/core/hardware.cuh>

// The lowest layer of the warp and block pieces on an NVIDIA GPU: what the lanes of a warp do
// together, each in as few instructions as the hardware allows. The whole warp must call a function
// that takes another lane's value. `portable/lanes.cuh` has the same functions for other GPUs.

namespace warpwright::detail::ptx_lanes {

__device__ inline int lane_index() {
  int lane = 0;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

// The shuffles of `warp.cuh`, for one word.

__device__ inline std::uint32_t shuffle(std::uint32_t word, int source) {
  return __shfl_sync(all_lanes, word, source);
}

__device__ inline std::uint32_t shuffle_up(std::uint32_t word, int distance) {
  return __shfl_up_sync(all_lanes, word, distance);
}

__device__ inline std::uint32_t shuffle_down(std::uint32_t word, int distance) {
  return __shfl_down_sync(all_lanes, word, distance);
}

__device__ inline std::uint32_t shuffle_xor(std::uint32_t word, int mask) {
  return __shfl_xor_sync(all_lanes, word, mask);
}

/// A bit for each lane that votes true.
__device__ inline unsigned ballot(bool vote) { return __ballot_sync(all_lanes, vote ? 1 : 0); }

/// Orders the lanes' accesses to memory before the call ahead of those after it.
__device__ inline void synchronize() { __syncwarp(); }

/// A bit for each lane below this one.
__device__ inline unsigned lower_lanes() {
  unsigned mask = 0;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(mask));
  return mask;
}

/// The sum over all lanes.
__device__ inline unsigned sum(unsigned value) { return __reduce_add_sync(all_lanes, value); }

/// The sum over this lane and the `Lanes - 1` below it, as far as lane 0.
template <int Lanes = warp_width>
__device__ unsigned running_sum(unsigned value) {
#pragma unroll
  for (int distance = 1; distance < Lanes; distance *= 2) {
    asm volatile(
        "{\n .reg .u32 lower;\n .reg .pred exists;\n"
        "shfl.sync.up.b32 lower|exists, %0, %1, 0, 0xffffffff;\n"
        "@exists add.u32 %0, %0, lower;\n}"
        : "+r"(value)
        : "r"(distance));
  }
  return value;
}

/// The mask of lanes whose `value` agrees with this lane's in the single bit that is set in `bit`.
__device__ inline unsigned lanes_agreeing(unsigned value, unsigned bit) {
  unsigned lanes = 0;
  asm volatile(
      "{\n .reg .pred set;\n and.b32 %0, %1, %2;\n setp.ne.u32 set, %0, 0;\n"
      "vote.sync.ballot.b32 %0, set, 0xffffffff;\n @!set not.b32 %0, %0;\n}"
      : "=&r"(lanes)
      : "r"(value), "r"(bit));
  return lanes;
}

/// The mask of lanes whose `value` equals this lane's in the low `Bits` bits.
template <int Bits>
__device__ unsigned lanes_matching(unsigned value) {
  // If all the bits came from one register, ptxas would test seven at once, and could then run out
  // of predicate registers.
  const unsigned upper = __umulhi(value, 1U << 28);
  const auto agreeing = [&](int bit) {
    return lanes_agreeing(bit < 4 ? value : upper, 1U << (bit < 4 ? bit : bit - 4));
  };
  unsigned lanes = agreeing(0);
#pragma unroll
  for (int bit = 1; bit < Bits; bit += 2) {
    const unsigned first = agreeing(bit);
    const unsigned second = bit + 1 < Bits ? agreeing(bit + 1) : all_lanes;
    asm("lop3.b32 %0, %0, %1, %2, 0x80;"
        : "+r"(lanes)
        : "r"(first), "r"(second));  // All three, anded.
  }
  return lanes;
}

}  // namespace warpwright::detail::ptx_lanes

#pragma once

#include <warpwright/detail/ptx/warp.cuh>

// The warp-wide steps of ranking, each in as few instructions as the hardware allows.

namespace warpwright::detail {

/// A bit for each lane below this one.
__device__ inline unsigned lower_lanes() {
  unsigned mask = 0;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(mask));
  return mask;
}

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

}  // namespace warpwright::detail

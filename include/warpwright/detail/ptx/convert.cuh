#pragma once

#include <warpwright/detail/core/standard.hpp>

// Conversions between wider floats and the bits of the 16-bit floats, without CUDA's large headers
// for them.

// NOLINTBEGIN(bugprone-branch-clone): it cannot see into inline PTX.
namespace warpwright::detail {

__device__ inline float half_to_float(std::uint16_t bits) {
  float value = 0;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

/// Two floats, rounded to nearest-even, with `first` in the low half.
template <bool Bfloat>
__device__ std::uint32_t pack_halves(float first, float second) {
  std::uint32_t pair = 0;
  if constexpr (Bfloat) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
}

/// Rounds once, to nearest-even. bf16 needs Hopper.
template <bool Bfloat>
__device__ std::uint16_t f64_to_half(double value) {
  std::uint16_t bits = 0;
  if constexpr (Bfloat) {
    asm("cvt.rn.bf16.f64 %0, %1;" : "=h"(bits) : "d"(value));
  } else {
    asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(value));
  }
  return bits;
}

}  // namespace warpwright::detail
// NOLINTEND(bugprone-branch-clone)

#pragma once

#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/float16.hpp>

namespace warpwright::detail {

/// The bits of the nearest f16 or bf16, with ties to even, or 0x7fff for a NaN. The CPU's form has
/// no branch, so that loops over it vectorise. It needs the default rounding mode.
template <bool Bfloat>
WARPWRIGHT_HOST_DEVICE std::uint16_t round_to_half(float value) {
#ifdef __CUDA_ARCH__
  return static_cast<std::uint16_t>(pack_halves<Bfloat>(value, 0));
#else
  constexpr int dropped = Bfloat ? 16 : 13;
  constexpr std::int32_t bias_gap = Bfloat ? 0 : (127 - 15) << 23;
  constexpr std::int32_t f32_infinity = 0x7f800000;
  const auto bits = bit_cast<std::uint32_t>(value);
  const auto magnitude = static_cast<std::int32_t>(bits & 0x7fffffff);
  const std::int32_t shifted = smaller(magnitude, f32_infinity) - bias_gap;
  std::int32_t rounded =
      (shifted + (1 << (dropped - 1)) - 1 + ((shifted >> dropped) & 1)) >> dropped;
  if constexpr (!Bfloat) {
    // The last bit of 0.5 has the weight of the least f16, so the addition rounds to a subnormal.
    const std::int32_t subnormal =
        bit_cast<std::int32_t>(bit_cast<float>(magnitude) + 0.5F) - bit_cast<std::int32_t>(0.5F);
    const std::int32_t tiny = shifted < (1 << 23) ? -1 : 0;
    rounded = (subnormal & tiny) | (smaller(rounded, 0x7c00) & ~tiny);
  }
  const auto signed_result = rounded | static_cast<std::int32_t>((bits >> 16) & 0x8000);
  const std::int32_t nan = magnitude > f32_infinity ? -1 : 0;
  return static_cast<std::uint16_t>((0x7fff & nan) | (signed_result & ~nan));
#endif
}

}  // namespace warpwright::detail

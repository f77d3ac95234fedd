#pragma once

#include <warpwright/detail/core/float_format.hpp>
#include <warpwright/detail/core/standard.hpp>
#include <warpwright/host_device.hpp>
#ifdef __CUDACC__
#include <warpwright/detail/ptx/convert.cuh>
#endif

namespace warpwright {

/// A 16-bit float for storage: it converts, and has no arithmetic.
template <int ExponentBits>
struct basic_float16 {
  std::uint16_t bits;

  basic_float16() = default;

  /// Rounds once, to nearest with ties to even.
  WARPWRIGHT_HOST_DEVICE explicit basic_float16(double value)
      : bits(static_cast<std::uint16_t>(
            format().convert(detail::bit_cast<std::uint64_t>(value), {11, 52}))) {}

  /// Exact.
  WARPWRIGHT_HOST_DEVICE explicit operator float() const {
    if constexpr (ExponentBits == 8) {
      return detail::bit_cast<float>(std::uint32_t{bits} << 16);
    } else {
#ifdef __CUDA_ARCH__
      return detail::half_to_float(bits);
#else
      constexpr std::uint32_t bias_gap = (127 - 15) << 23;  // Added twice for inf and NaN.
      const std::int32_t magnitude = bits & 0x7fff;
      const auto subnormal =
          detail::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
      const std::uint32_t normal =
          (magnitude << 13) + (magnitude < 0x7c00 ? bias_gap : 2 * bias_gap);
      // Masks rather than a branch, which would keep loops over this from vectorising.
      const std::uint32_t tiny = magnitude < 0x400 ? ~0U : 0U;
      return detail::bit_cast<float>(((bits & 0x8000U) << 16) | (subnormal & tiny) |
                                     (normal & ~tiny));
#endif
    }
  }

  /// Exact.
  WARPWRIGHT_HOST_DEVICE explicit operator double() const { return static_cast<float>(*this); }

  WARPWRIGHT_HOST_DEVICE static constexpr detail::float_format format() {
    return {ExponentBits, 15 - ExponentBits};
  }
};

using float16 = basic_float16<5>;   ///< IEEE binary16, laid out as CUDA's `__half`.
using bfloat16 = basic_float16<8>;  ///< The top half of a `float`, as CUDA's `__nv_bfloat16`.

}  // namespace warpwright

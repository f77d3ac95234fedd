#pragma once

#include <warpwright/detail/core/standard.hpp>
#include <warpwright/host_device.hpp>

namespace warpwright::detail {

/// `std::bit_cast`, callable from device code.
template <class To, class From>
WARPWRIGHT_HOST_DEVICE inline To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
#ifdef __CUDACC_RTC__
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
#else
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof(To));
#endif
  return to;
}

/// The zero bits above the highest one bit. `value` must not be zero.
WARPWRIGHT_HOST_DEVICE inline int leading_zeros(std::uint64_t value) {
#ifdef __CUDA_ARCH__
  return __clzll(static_cast<long long>(value));
#else
  return __builtin_clzll(value);
#endif
}

/// An IEEE 754 binary format. Its numbers travel as bit patterns, so nothing here depends on the
/// processor's rounding or flush-to-zero mode.
struct float_format {
  int exponent_bits;
  int fraction_bits;

  /// Every finite value is below 2^max_exponent in magnitude.
  WARPWRIGHT_HOST_DEVICE constexpr int max_exponent() const { return 1 << (exponent_bits - 1); }
  /// Every finite value is a multiple of 2^min_exponent, the smallest subnormal.
  WARPWRIGHT_HOST_DEVICE constexpr int min_exponent() const {
    return 2 - max_exponent() - fraction_bits;
  }
  WARPWRIGHT_HOST_DEVICE constexpr std::uint64_t sign_bit() const {
    return std::uint64_t{1} << (exponent_bits + fraction_bits);
  }
  WARPWRIGHT_HOST_DEVICE constexpr std::uint64_t fraction_mask() const {
    return (std::uint64_t{1} << fraction_bits) - 1;
  }
  WARPWRIGHT_HOST_DEVICE constexpr std::uint64_t infinity() const {
    return sign_bit() - 1 - fraction_mask();
  }
  /// The one NaN that the library returns.
  WARPWRIGHT_HOST_DEVICE constexpr std::uint64_t nan() const {
    return infinity() | (std::uint64_t{1} << (fraction_bits - 1));
  }

  /// The weight, as a power of two, of the last bit of a finite value without its sign.
  template <class Bits>
  WARPWRIGHT_HOST_DEVICE constexpr int exponent_of(Bits magnitude) const {
    const auto field = static_cast<int>(magnitude >> fraction_bits);
    return (field > 1 ? field : 1) - 1 + min_exponent();
  }
  /// The integer that, times 2^exponent_of(magnitude), is the value.
  template <class Bits>
  WARPWRIGHT_HOST_DEVICE constexpr Bits significand_of(Bits magnitude) const {
    const auto steps = static_cast<Bits>(exponent_of(magnitude) - min_exponent());
    return static_cast<Bits>(magnitude - (steps << fraction_bits));
  }

  /// Rounds significand * 2^exponent to nearest, ties to even. `more` says that the true value is
  /// larger by a fraction of the significand's last bit, and needs the significand's top bit set.
  WARPWRIGHT_HOST_DEVICE std::uint64_t round(std::uint64_t significand, int exponent,
                                             bool more = false) const {
    if (significand == 0) return 0;
    const int shift = leading_zeros(significand);
    significand <<= shift;
    exponent -= shift;
    if (exponent + 64 > max_exponent()) return infinity();

    int dropped = 63 - fraction_bits;
    if (exponent + dropped < min_exponent()) dropped = min_exponent() - exponent;
    if (dropped > 64) return 0;
    const std::uint64_t kept = significand >> (dropped - 1) >> 1;
    const std::uint64_t rest = (significand << (64 - dropped)) | (more ? 1 : 0);
    constexpr std::uint64_t half = std::uint64_t{1} << 63;
    const bool up = rest > half || (rest == half && (kept & 1) != 0);
    // Adding lets the leading bit, and any carry from rounding, count towards the exponent field.
    const auto steps = static_cast<std::uint64_t>(exponent + dropped - min_exponent());
    return (steps << fraction_bits) + kept + (up ? 1 : 0);
  }

  /// The nearest value in this format to `bits` in the format `from`.
  WARPWRIGHT_HOST_DEVICE std::uint64_t convert(std::uint64_t bits, float_format from) const {
    const std::uint64_t magnitude = bits & (from.sign_bit() - 1);
    const std::uint64_t sign = magnitude == bits ? 0 : sign_bit();
    if (magnitude > from.infinity()) return sign | nan();
    if (magnitude == from.infinity()) return sign | infinity();
    return sign | round(from.significand_of(magnitude), from.exponent_of(magnitude));
  }
};

}  // namespace warpwright::detail

#pragma once

#include <warpwright/detail/core/standard.hpp>
#include <warpwright/detail/exact/digit_layout.hpp>

// The arithmetic that ends an exact reduction. It is done once, by one thread, and all in integers,
// which is why every device gives the same bits.

namespace warpwright::detail::exact {

/// Digits `[begin, end)`.
struct digit_range {
  int begin = 0;
  int end = 0;
};

/// A signed integer times 2^floor, over borrowed digits. All digits outside `[begin, end)` are
/// zero, and each digit inside is in `[0, 2^32)`.
struct wide_number {
  std::int64_t* digits;
  int floor;
  int begin = 0;
  int end = 0;
  bool negative = false;

  WARPWRIGHT_HOST_DEVICE bool zero() const { return begin >= end; }
  WARPWRIGHT_HOST_DEVICE std::uint32_t digit(int index) const {
    return index >= begin ? static_cast<std::uint32_t>(digits[index]) : 0;
  }

  /// Normalises the digits in `used`, which may be signed and hold unpropagated carries. All other
  /// digits must be zero.
  WARPWRIGHT_HOST_DEVICE void settle(digit_range used) {
    begin = used.begin;
    end = used.end;
    std::int64_t carry = propagate(0, 1);
    negative = carry < 0;
    if (negative) carry = propagate(-carry, -1);
    if (carry != 0) digits[end++] = carry;
    WARPWRIGHT_NO_UNROLL
    while (begin < end && digits[end - 1] == 0) --end;
    WARPWRIGHT_NO_UNROLL
    while (begin < end && digits[begin] == 0) ++begin;
  }

 private:
  /// Multiplies the digits by `sign` and carries; returns what is left over plus `top`.
  WARPWRIGHT_HOST_DEVICE std::int64_t propagate(std::int64_t top, int sign) const {
    std::int64_t carry = 0;
    WARPWRIGHT_NO_UNROLL
    for (int i = begin; i < end; ++i) {
      carry += sign < 0 ? -digits[i] : digits[i];
      digits[i] = carry & digit_mask;
      carry >>= digit_bits;
    }
    return carry + top;
  }
};

/// The leading digits of a nonzero number, most significant first, and whether any later digit is
/// nonzero.
template <int Length>
struct leading_digits {
  std::uint32_t digits[Length];
  int exponent;  ///< The weight of the first digit.
  bool more;

  WARPWRIGHT_HOST_DEVICE explicit leading_digits(const wide_number& number)
      : exponent(number.floor + ((number.end - 1) * digit_bits)),
        more(number.begin < number.end - Length) {
    for (int i = 0; i < Length; ++i) digits[i] = number.digit(number.end - 1 - i);
  }

  /// Long division, which costs at most two digits of precision. `divisor` is in `[1, 2^62)`.
  WARPWRIGHT_HOST_DEVICE void divide(std::int64_t divisor) {
    const double reciprocal = 1 / static_cast<double>(divisor);
    std::int64_t remainder = 0;
    for (std::uint32_t& digit : digits) {
      // The estimate is off by one at most, and the remainder, exact modulo 2^64, shows which way.
      const double dividend = (static_cast<double>(remainder) * 0x1p32) + digit;
      auto quotient = static_cast<std::uint64_t>(dividend * reciprocal);
      remainder = static_cast<std::int64_t>((static_cast<std::uint64_t>(remainder) << digit_bits) +
                                            digit - (quotient * divisor));
      const int correction = (remainder >= divisor ? 1 : 0) - (remainder < 0 ? 1 : 0);
      remainder -= correction * divisor;
      digit = static_cast<std::uint32_t>(quotient + correction);
    }
    more |= remainder != 0;
    while (digits[0] == 0) {
      for (int i = 1; i < Length; ++i) digits[i - 1] = digits[i];
      digits[Length - 1] = 0;
      exponent -= digit_bits;
    }
  }

  /// Needs three digits of precision.
  WARPWRIGHT_HOST_DEVICE std::uint64_t round(float_format format) const {
    const std::uint64_t high = (std::uint64_t{digits[0]} << digit_bits) | digits[1];
    const int shift = leading_zeros(high);
    const std::uint64_t low = std::uint64_t{digits[2]} << shift;
    bool inexact = more || (low & digit_mask) != 0;
    for (int i = 3; i < Length; ++i) inexact |= digits[i] != 0;
    return format.round((high << shift) | (low >> digit_bits), exponent - digit_bits - shift,
                        inexact);
  }
};

/// The bits of `number`, correctly rounded.
WARPWRIGHT_HOST_DEVICE inline std::uint64_t round_number(const wide_number& number,
                                                         float_format format) {
  if (number.zero()) return 0;
  return (number.negative ? format.sign_bit() : 0) | leading_digits<3>(number).round(format);
}

}  // namespace warpwright::detail::exact

#pragma once

#include <cstdint>

#include <warpwright/detail/exact/wide_number.hpp>

#include "exact/superaccumulator.hpp"

// The quotients, roots and products of wide numbers, which end a mean, a norm or a variance.

namespace warpwright::detail::exact {

/// The bits of the square root. Needs five digits of precision.
template <int Length>
WARPWRIGHT_HOST_DEVICE std::uint64_t round_root(const leading_digits<Length>& leading,
                                                float_format format) {
  const auto& digits = leading.digits;
  uint128 square = 0;
  for (int i = 0; i < 4; ++i) square = (square << digit_bits) | digits[i];
  const int shift = (leading_zeros(digits[0]) - digit_bits) & ~1;
  const std::uint64_t low = std::uint64_t{digits[4]} << shift;
  square = (square << shift) | (low >> digit_bits);
  std::uint64_t root = 0;
  WARPWRIGHT_NO_UNROLL
  for (std::uint64_t bit = std::uint64_t{1} << 63; bit != 0; bit /= 2) {
    if (uint128{root | bit} * (root | bit) <= square) root |= bit;
  }
  bool inexact = leading.more || (low & digit_mask) != 0 || uint128{root} * root != square;
  for (int i = 5; i < Length; ++i) inexact |= digits[i] != 0;
  return format.round(root, (leading.exponent - (3 * digit_bits) - shift) / 2, inexact);
}

/// The bits of `number / (first * second)`, or with `root` of its square root, correctly rounded.
WARPWRIGHT_HOST_DEVICE inline std::uint64_t round_quotient(const wide_number& number,
                                                           float_format format, std::int64_t first,
                                                           std::int64_t second, bool root) {
  if (number.zero()) return 0;
  leading_digits<9> leading(number);
  WARPWRIGHT_NO_UNROLL
  for (int i = 0; i < 2; ++i) {
    if (const std::int64_t divisor = i == 0 ? first : second; divisor > 1) leading.divide(divisor);
  }
  if (root) return round_root(leading, format);
  return (number.negative ? format.sign_bit() : 0) | leading.round(format);
}

/// Turns `squares` into `count * squares - sum^2`, which is the variance times `count^2`. Its floor
/// must be twice the sum's.
WARPWRIGHT_HOST_DEVICE inline void subtract_square(wide_number& squares, std::int64_t count,
                                                   const wide_number& sum) {
  if (squares.zero()) return;
  const auto add_product = [&](int index, std::uint64_t a, std::uint64_t b, std::int64_t sign) {
    squares.digits[index] += sign * static_cast<std::int64_t>((a * b) & digit_mask);
    squares.digits[index + 1] += sign * static_cast<std::int64_t>((a * b) >> digit_bits);
  };
  // From the top down, so that no digit is written before it is read.
  WARPWRIGHT_NO_UNROLL
  for (int i = squares.end - 1; i >= squares.begin; --i) {
    const std::uint64_t digit = squares.digit(i);
    squares.digits[i] = 0;
    add_product(i, digit, count & digit_mask, 1);
    add_product(i + 1, digit, count >> digit_bits, 1);
  }
  for (int i = sum.begin; i < sum.end; ++i) {
    add_product(2 * i, sum.digit(i), sum.digit(i), -1);
    WARPWRIGHT_NO_UNROLL
    for (int j = i + 1; j < sum.end; ++j) add_product(i + j, sum.digit(i), sum.digit(j), -2);
  }
  // The sum's square is no larger than the product, but may have lower digits.
  const int begin = sum.zero() ? squares.begin : smaller(squares.begin, 2 * sum.begin);
  squares.settle({begin, larger(squares.end + 2, sum.zero() ? 0 : 2 * sum.end)});
}

}  // namespace warpwright::detail::exact

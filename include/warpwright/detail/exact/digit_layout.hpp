#pragma once

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/core/float_types.hpp>
#include <warpwright/detail/core/standard.hpp>

// A superaccumulator is a fixed-point integer wide enough for any sum of its items (Neal, "Fast
// exact summation using small and large superaccumulators", 2015). It is kept as digits of 32 bits,
// each in a signed 64-bit word, so two states merge by adding words: no carries, and therefore no
// order. A state's words are the counts of non-finite items, then the digits of the sum, then those
// of the sum of squares.

namespace warpwright::detail::exact {

inline constexpr int digit_bits = 32;
inline constexpr std::int64_t digit_mask = 0xffffffff;
/// A superaccumulator has room for 2^count_bits items.
inline constexpr int count_bits = 56;

/// The first words of a state. Only whether each is zero matters.
enum non_finite_word : std::uint8_t { nans, plus_infinities, minus_infinities, non_finite_words };

/// The sums that a state holds. A sum of products takes the place of the squares.
enum class moments : std::uint8_t { sum, squares, both };

/// Where a state's digits lie.
struct digit_layout {
  static constexpr int sum_word = non_finite_words;

  /// The sum's last digit has weight 2^floor, and the squares' 2^(2 floor).
  int floor;
  int sum_digits;
  int square_digits;

  WARPWRIGHT_HOST_DEVICE constexpr bool has_sum() const { return sum_digits > 0; }
  WARPWRIGHT_HOST_DEVICE constexpr bool has_squares() const { return square_digits > 0; }
  WARPWRIGHT_HOST_DEVICE constexpr moments held() const {
    if (!has_sum()) return moments::squares;
    return has_squares() ? moments::both : moments::sum;
  }
  WARPWRIGHT_HOST_DEVICE constexpr int square_word() const { return sum_word + sum_digits; }
  WARPWRIGHT_HOST_DEVICE constexpr int words() const { return square_word() + square_digits; }
};

WARPWRIGHT_HOST_DEVICE constexpr digit_layout layout_for(dtype type, moments held) {
  const int floor = is_float(type) ? -round_up(-format_of(type).min_exponent(), digit_bits) : 0;
  // Items are below 2^ceiling in magnitude.
  const int ceiling =
      is_float(type) ? format_of(type).max_exponent() : 8 * static_cast<int>(size_of(type));
  // Room for the most items that an array can have, and a digit that additions and carries may
  // touch past the top. Twice this holds the square of the sum, which the variance needs.
  const int digits = divide_up(ceiling - floor + count_bits, digit_bits) + 1;
  return {floor, held == moments::squares ? 0 : digits, held == moments::sum ? 0 : 2 * digits};
}

/// A `digit_layout` as constants.
template <class Item, moments Moments>
struct superaccumulator {
  WARPWRIGHT_HOST_DEVICE static constexpr digit_layout shape() {
    if constexpr (number<Item>) {
      return layout_for(dtype_of<Item>, Moments);
    } else {
      return layout_for(dtype::boolean, Moments);
    }
  }

  static constexpr bool has_sum = shape().has_sum();
  static constexpr bool has_squares = shape().has_squares();
  static constexpr int floor = shape().floor;
  static constexpr int sum_digits = shape().sum_digits;
  static constexpr int square_digits = shape().square_digits;
  static constexpr int sum_word = digit_layout::sum_word;
  static constexpr int square_word = shape().square_word();
  static constexpr int words = shape().words();
};

}  // namespace warpwright::detail::exact

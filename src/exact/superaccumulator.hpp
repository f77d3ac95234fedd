#pragma once

#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/layout.hpp>

#include "core/number_traits.hpp"

// A superaccumulator is a fixed-point integer wide enough for any sum of its items (Neal, "Fast
// exact summation using small and large superaccumulators", 2015). It is kept as digits of 32 bits,
// each in a signed 64-bit word, so two states merge by adding words: no carries, and therefore no
// order. A state's words are the counts of non-finite items, then the digits of the sum, then those
// of the sum of squares.

namespace warpwright::detail::exact {

inline constexpr int digit_bits = 32;
inline constexpr std::int64_t digit_mask = 0xffffffff;

/// The first words of a state. Only whether each is zero matters.
enum non_finite_word : std::uint8_t { nans, plus_infinities, minus_infinities, non_finite_words };

/// The sums that a state holds.
enum class moments : std::uint8_t { sum, squares, both };

template <class Item, moments Moments>
struct superaccumulator {
  static constexpr bool has_sum = Moments != moments::squares;
  static constexpr bool has_squares = Moments != moments::sum;

  /// The sum's last digit has weight 2^floor, and the squares' 2^(2 floor).
  static constexpr int floor = [] {
    if constexpr (floating<Item>) return -round_up(-format_of<Item>().min_exponent(), digit_bits);
    return 0;
  }();

  /// Items are below 2^ceiling in magnitude.
  static constexpr int ceiling = [] {
    if constexpr (floating<Item>) return format_of<Item>().max_exponent();
    return 8 * int{sizeof(Item)};
  }();

  // Room for the most items that an array can have, and a digit that additions and carries may
  // touch past the top. Twice this holds the square of the sum, which the variance needs.
  static_assert(layout::max_size == std::int64_t{1} << 56);
  static constexpr int digits = divide_up(ceiling - floor + 56, digit_bits) + 1;

  static constexpr int sum_digits = has_sum ? digits : 0;
  static constexpr int square_digits = has_squares ? 2 * digits : 0;
  static constexpr int sum_word = non_finite_words;
  static constexpr int square_word = sum_word + sum_digits;
  static constexpr int words = square_word + square_digits;
};

}  // namespace warpwright::detail::exact

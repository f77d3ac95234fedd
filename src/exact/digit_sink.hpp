#pragma once

#include <cstdint>

#include <warpwright/detail/exact/digit_sink.hpp>

#include "exact/superaccumulator.hpp"
#include "exact/terms.hpp"
#include "exact/wide_number.hpp"

namespace warpwright::detail::exact {

WARPWRIGHT_HOST_DEVICE inline void carry(std::int64_t* words, digit_layout shape) {
  carry(words + digit_layout::sum_word, shape.sum_digits);
  carry(words + shape.square_word(), shape.square_digits);
}

/// Adds an item of any dtype to a superaccumulator, or with `products` the item times `factor`.
template <class Addition>
WARPWRIGHT_HOST_DEVICE void add_item(std::int64_t* words, digit_layout shape, dtype type,
                                     std::uint64_t item, std::uint64_t factor, bool products) {
  const decoded_item first = decoded(item, type);
  const decoded_item second = products ? decoded(factor, type) : first;
  const float_parts& parts = first.parts;
  if (!first.is_finite || !second.is_finite) [[unlikely]] {
    const bool negative = parts.negative != (products && second.parts.negative);
    const bool is_nan = parts.significand == 0 || second.parts.significand == 0;
    return Addition::add(words + (is_nan ? nans : plus_infinities + (negative ? 1 : 0)), 1);
  }
  using sink = basic_digit_sink<Addition>;
  if (shape.has_sum())
    sink{words + digit_layout::sum_word, shape.floor}.add(parts.negative, parts.significand,
                                                          parts.exponent);
  if (shape.has_squares())
    add_product(parts, second.parts, size_of(type) == 8,
                sink{words + shape.square_word(), 2 * shape.floor});
}

/// Where the digits that are not zero lie.
WARPWRIGHT_HOST_DEVICE inline digit_range used_digits(const std::int64_t* digits, int count) {
  digit_range used{0, count};
  while (used.end > 0 && digits[used.end - 1] == 0) --used.end;
  while (used.begin < used.end && digits[used.begin] == 0) ++used.begin;
  return used;
}

}  // namespace warpwright::detail::exact

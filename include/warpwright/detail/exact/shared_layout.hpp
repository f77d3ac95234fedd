#pragma once

#include <warpwright/detail/core/standard.hpp>
#include <warpwright/detail/exact/digit_layout.hpp>

// The states that callers hold: the item count, and then a superaccumulator of f64, which has room
// for items of any dtype. Callers may store states, so these layouts are fixed.

namespace warpwright::detail::exact {

WARPWRIGHT_HOST_DEVICE constexpr digit_layout shared_layout(moments held) {
  return layout_for(dtype::f64, held);
}
WARPWRIGHT_HOST_DEVICE constexpr int shared_words(moments held) {
  return 1 + shared_layout(held).words();
}
/// Word `index` of the caller's state for a superaccumulator of `count` items, which has had its
/// `carry`. Kernels skip the finite items near a non-finite item, and each back end skips different
/// items, so the digits are then zero.
template <class Words>
WARPWRIGHT_HOST_DEVICE inline std::int64_t shared_word(int index, Words words, digit_layout shape,
                                                       std::int64_t count) {
  if (index == 0) return count;
  if (--index < non_finite_words) return words[index] != 0 ? 1 : 0;
  if ((words[nans] | words[plus_infinities] | words[minus_infinities]) != 0) return 0;
  const digit_layout shared = shared_layout(shape.held());
  const int lower_digits = (shape.floor - shared.floor) / digit_bits;
  if (index < shared.square_word()) {
    const int digit = index - digit_layout::sum_word - lower_digits;
    return digit >= 0 && digit < shape.sum_digits ? words[digit_layout::sum_word + digit] : 0;
  }
  const int digit = index - shared.square_word() - (2 * lower_digits);
  return digit >= 0 && digit < shape.square_digits ? words[shape.square_word() + digit] : 0;
}

}  // namespace warpwright::detail::exact

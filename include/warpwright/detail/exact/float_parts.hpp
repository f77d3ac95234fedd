#pragma once

#include <warpwright/detail/core/standard.hpp>
#include <warpwright/detail/exact/digit_layout.hpp>

namespace warpwright::detail::exact {

/// A bit for the `non_finite_word` that the item belongs in; 0 for a finite item.
template <floating Item>
WARPWRIGHT_HOST_DEVICE unsigned non_finite_flag(Item item) {
  constexpr float_format format = format_of<Item>();
  const auto bits = bit_cast<bits_of<Item>>(item);
  const auto magnitude = static_cast<bits_of<Item>>(bits & (format.sign_bit() - 1));
  if (magnitude < format.infinity()) return 0;
  if (magnitude > format.infinity()) return 1U << nans;
  return 1U << (bits == magnitude ? plus_infinities : minus_infinities);
}

/// A finite float as +-significand * 2^exponent.
struct float_parts {
  bool negative;
  std::uint64_t significand;
  int exponent;
};

template <floating Item>
WARPWRIGHT_HOST_DEVICE float_parts parts_of(Item item) {
  using word = unsigned_of_size<larger<std::size_t>(sizeof(Item), 4)>;
  constexpr float_format format = format_of<Item>();
  const word bits = bit_cast<bits_of<Item>>(item);
  const auto magnitude = static_cast<word>(bits & (format.sign_bit() - 1));
  return {bits != magnitude, format.significand_of(magnitude), format.exponent_of(magnitude)};
}

/// A finite float, whose exponent is raised to `floor` if it is lower. The float must be a multiple
/// of 2^floor.
template <floating Float>
WARPWRIGHT_HOST_DEVICE float_parts parts_above(Float value, int floor) {
  const float_parts parts = parts_of(value);
  const int lacking = larger(floor - parts.exponent, 0);
  return {parts.negative, parts.significand >> smaller(lacking, 63), parts.exponent + lacking};
}

}  // namespace warpwright::detail::exact

#pragma once

#include <cstdint>
#include <type_traits>

#include "core/exact/state.hpp"

// Turning items into additions to an exact state, on either back end. A sink is a back end's digits
// for one sum; `sink.add(negative, magnitude, exponent)` adds +-magnitude * 2^exponent to them.

namespace warpwright::detail {

template <class Sink>
WARPWRIGHT_HOST_DEVICE void add_signed(const Sink& sink, std::int64_t value, int exponent) {
  const auto bits = static_cast<std::uint64_t>(value);
  sink.add(value < 0, value < 0 ? 0 - bits : bits, exponent);
}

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

// One finite item, whatever its size: slow, and the last resort of both back ends.

template <floating Item, class Sink>
WARPWRIGHT_HOST_DEVICE void add_float(Item item, const Sink& sink) {
  const float_parts parts = parts_of(item);
  sink.add(parts.negative, parts.significand, parts.exponent);
}

template <floating Item, class Sink>
WARPWRIGHT_HOST_DEVICE void add_square(Item item, const Sink& sink) {
  const float_parts parts = parts_of(item);
  sink.add(false, parts.significand * parts.significand, 2 * parts.exponent);
  if constexpr (sizeof(Item) == 8) {
    sink.add(false, multiply_high(parts.significand, parts.significand), (2 * parts.exponent) + 64);
  }
}

/// `Count` integers, given by `item_at(i)`. They are summed in the narrowest words that cannot
/// overflow, in pieces where even 64 bits could.
template <class Layout, std::integral Item, int Count, class ItemAt, class Sink>
WARPWRIGHT_HOST_DEVICE void add_integers(ItemAt item_at, const Sink& sum, const Sink& squares) {
  static_assert(Count <= (1 << 15));
  using narrow_sum = std::conditional_t<sizeof(Item) <= 2, std::int32_t, std::int64_t>;
  using narrow_square = std::conditional_t<sizeof(Item) == 1, std::uint32_t, std::uint64_t>;
  constexpr int piece_bits = 43;  // Three cover the square of a 64-bit item.
  constexpr std::uint64_t piece_mask = (std::uint64_t{1} << piece_bits) - 1;

  narrow_sum sums[2] = {};
  narrow_square pieces[3] = {};
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
  for (int i = 0; i < Count; ++i) {
    const Item item = item_at(i);
    if constexpr (sizeof(Item) == 8) {
      sums[0] += static_cast<std::int64_t>(item & digit_mask);
      sums[1] += static_cast<std::int64_t>(item >> digit_bits);
    } else {
      sums[0] += item;
    }

    using word = unsigned_of_size<larger<std::size_t>(sizeof(Item), 4)>;
    auto magnitude = static_cast<word>(item);  // NOLINT(bugprone-signed-char-misuse)
    if constexpr (sizeof(Item) <= 2) {
      pieces[0] += word{magnitude * magnitude};  // Right modulo 2^32, and below it.
    } else {
      if constexpr (std::is_signed_v<Item>) magnitude = item < 0 ? 0 - magnitude : magnitude;
      using square_type = std::conditional_t<sizeof(Item) == 8, uint128, std::uint64_t>;
      const square_type square = square_type{magnitude} * magnitude;
      pieces[0] += static_cast<std::uint64_t>(square) & piece_mask;
      pieces[1] += static_cast<std::uint64_t>(square >> piece_bits) & piece_mask;
      pieces[2] += static_cast<std::uint64_t>(square >> piece_bits >> piece_bits);
    }
  }

  if constexpr (Layout::has_sum) {
    add_signed(sum, sums[0], 0);
    if constexpr (sizeof(Item) == 8) add_signed(sum, sums[1], digit_bits);
  }
  if constexpr (Layout::has_squares) {
    squares.add(false, pieces[0], 0);
    if constexpr (sizeof(Item) >= 4) squares.add(false, pieces[1], piece_bits);
    if constexpr (sizeof(Item) == 8) squares.add(false, pieces[2], 2 * piece_bits);
  }
}

}  // namespace warpwright::detail

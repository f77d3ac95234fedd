#pragma once

#include <cstdint>
#include <type_traits>

#include <warpwright/detail/exact/float_parts.hpp>

#include "exact/superaccumulator.hpp"

// Turning items into additions to a superaccumulator, on either back end. A sink is a back end's
// digits for one sum; `sink.add(negative, magnitude, exponent)` adds +-magnitude * 2^exponent to
// them.

namespace warpwright::detail::exact {

template <class Sink>
WARPWRIGHT_HOST_DEVICE void add_signed(const Sink& sink, std::int64_t value, int exponent) {
  const auto bits = static_cast<std::uint64_t>(value);
  sink.add(value < 0, value < 0 ? 0 - bits : bits, exponent);
}

/// An item whose dtype is known only at run time. An infinity has the significand 1, and a NaN 0.
struct decoded_item {
  float_parts parts;
  bool is_finite;
};

WARPWRIGHT_HOST_DEVICE inline decoded_item decoded(std::uint64_t bits, dtype type) {
  const std::uint64_t sign = std::uint64_t{1} << ((8 * size_of(type)) - 1);
  const bool negative = !is_unsigned(type) && (bits & sign) != 0;
  if (type == dtype::boolean) bits = smaller<std::uint64_t>(bits, 1);
  if (!is_float(type)) return {{negative, negative ? (2 * sign) - bits : bits, 0}, true};
  const float_format format = format_of(type);
  const std::uint64_t magnitude = bits & (sign - 1);
  if (magnitude >= format.infinity())
    return {{negative, magnitude == format.infinity() ? 1U : 0U, 0}, false};
  return {{negative, format.significand_of(magnitude), format.exponent_of(magnitude)}, true};
}

// One finite item, whatever its size: slow, and the last resort of both back ends.

template <floating Item, class Sink>
WARPWRIGHT_HOST_DEVICE void add_float(Item item, const Sink& sink) {
  const float_parts parts = parts_of(item);
  sink.add(parts.negative, parts.significand, parts.exponent);
}

/// `wide` if a significand may have over 32 bits.
template <class Sink>
WARPWRIGHT_HOST_DEVICE void add_product(const float_parts& a, const float_parts& b, bool wide,
                                        const Sink& sink) {
  const bool negative = a.negative != b.negative;
  const int exponent = a.exponent + b.exponent;
  sink.add(negative, a.significand * b.significand, exponent);
  if (wide) sink.add(negative, multiply_high(a.significand, b.significand), exponent + 64);
}

template <floating Item, class Sink>
WARPWRIGHT_HOST_DEVICE void add_square(Item item, const Sink& sink) {
  add_product(parts_of(item), parts_of(item), sizeof(Item) == 8, sink);
}

/// The sum and the squares of up to `capacity` integers, in pieces that 64-bit words can hold.
template <class Stored, class Layout>
class integer_totals {
  using integer = decltype(integer_of(Stored{}));

 public:
  static constexpr int capacity = 1 << 20;

  /// Adds `Count` items, in 32 bits where that cannot overflow.
  template <int Count>
  WARPWRIGHT_HOST_DEVICE void add(const Stored* items) {
    static_assert(Count <= (1 << 15));
    std::conditional_t<sizeof(integer) <= 2, std::int32_t, std::int64_t> sum = 0;
    std::conditional_t<sizeof(integer) == 1, std::uint32_t, std::uint64_t> squares = 0;
    WARPWRIGHT_UNROLL
    for (int i = 0; i < Count; ++i) {
      const integer item = integer_of(items[i]);
      if constexpr (sizeof(integer) == 8) {
        sum += static_cast<std::int64_t>(item & digit_mask);
        sums_[1] += static_cast<std::int64_t>(item >> digit_bits);
      } else {
        sum += item;
      }

      using word = unsigned_of_size<larger<std::size_t>(sizeof(integer), 4)>;
      auto magnitude = static_cast<word>(item);  // NOLINT(bugprone-signed-char-misuse)
      if constexpr (sizeof(integer) <= 2) {
        squares += word{magnitude * magnitude};  // The square is below 2^32, so this is exact.
      } else {
        if constexpr (std::is_signed_v<integer>) magnitude = item < 0 ? 0 - magnitude : magnitude;
        using square_type = std::conditional_t<sizeof(integer) == 8, uint128, std::uint64_t>;
        const square_type square = square_type{magnitude} * magnitude;
        squares += static_cast<std::uint64_t>(square) & piece_mask;
        squares_[1] += static_cast<std::uint64_t>(square >> piece_bits) & piece_mask;
        squares_[2] += static_cast<std::uint64_t>(square >> piece_bits >> piece_bits);
      }
    }
    sums_[0] += sum;
    squares_[0] += squares;
  }

  template <class Sink>
  WARPWRIGHT_HOST_DEVICE void add_to(const Sink& sum, const Sink& squares) const {
    if constexpr (Layout::has_sum) {
      add_signed(sum, sums_[0], 0);
      if constexpr (sizeof(integer) == 8) add_signed(sum, sums_[1], digit_bits);
    }
    if constexpr (Layout::has_squares) {
      squares.add(false, squares_[0], 0);
      if constexpr (sizeof(integer) >= 4) squares.add(false, squares_[1], piece_bits);
      if constexpr (sizeof(integer) == 8) squares.add(false, squares_[2], 2 * piece_bits);
    }
  }

 private:
  static constexpr int piece_bits = 43;  // Three cover the square of a 64-bit item.
  static constexpr std::uint64_t piece_mask = (std::uint64_t{1} << piece_bits) - 1;

  std::int64_t sums_[2] = {};
  std::uint64_t squares_[3] = {};
};

}  // namespace warpwright::detail::exact

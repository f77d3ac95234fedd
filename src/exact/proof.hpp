#pragma once

#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/exact/float_pair.hpp>

#include "core/number_traits.hpp"

// Every proof that f64 arithmetic was exact uses the same argument. The smallest item gives the
// lowest bit that any item, and so any sum, can have set. The largest item or running sum gives a
// bit that no sum reaches. If an f64 has room for the bits between those two, no addition rounded.
// Error-free extraction makes the argument before it adds, and estimates make it afterwards.

namespace warpwright::detail::exact {

/// Some numbers are all multiples of 2^low, and below 2^top in magnitude.
struct bit_span {
  int low;
  int top;

  WARPWRIGHT_HOST_DEVICE int bits() const { return top - low; }
  WARPWRIGHT_HOST_DEVICE bool fits_f64() const { return bits() <= f64_bits; }
  WARPWRIGHT_HOST_DEVICE bit_span squared() const { return {2 * low, 2 * top}; }
};

/// The smallest and largest magnitudes of some floats, as bit patterns without the sign. An f64
/// keeps only its top 32 bits, with the last bit set if any dropped bit is set.
template <floating Item>
struct magnitude_range {
  static constexpr int dropped_bits = sizeof(Item) == 8 ? 32 : 0;

  std::uint32_t smallest;  ///< Zeros aside; 0 if there are only zeros.
  std::uint32_t largest;

  WARPWRIGHT_HOST_DEVICE static constexpr float_format format() {
    return {format_of<Item>().exponent_bits, format_of<Item>().fraction_bits - dropped_bits};
  }

  WARPWRIGHT_HOST_DEVICE bool finite() const { return largest < format().infinity(); }

  WARPWRIGHT_HOST_DEVICE bit_span span() const {
    return {format().exponent_of(smallest) - dropped_bits,
            format().exponent_of(largest) + format().fraction_bits + 1};
  }
};

// The functions below track the same range item by item, in words that take one or two instructions
// to update.

/// The top word of a magnitude.
WARPWRIGHT_HOST_DEVICE inline std::uint32_t size_key(double value) {
  return static_cast<std::uint32_t>(bit_cast<std::uint64_t>(value) >> 32) & 0x7fffffff;
}

WARPWRIGHT_HOST_DEVICE inline int exponent_of_key(std::uint32_t key) {
  return static_cast<int>(key >> 20) - 1023;
}

/// Twice a float's magnitude in its top 32 bits, less one so that a minimum ignores zeros.
WARPWRIGHT_HOST_DEVICE inline std::uint32_t smallness(float value) {
  return (2 * bit_cast<std::uint32_t>(value)) - 1;
}
WARPWRIGHT_HOST_DEVICE inline std::uint32_t smallness(double value) {
  const auto low_word = static_cast<std::uint32_t>(bit_cast<std::uint64_t>(value));
  return (2 * size_key(value)) - (low_word == 0 ? 1 : 0);
}

/// The exponent e such that all items of `type` are multiples of 2^e, given their least `smallness`
/// as a `Float`.
template <class Float>
WARPWRIGHT_HOST_DEVICE int lowest_bit(std::uint32_t least, dtype type) {
  if (!is_float(type) || least == 0xffffffff) return 0;
  constexpr float_format seen = format_of<Float>();
  const int exponent =
      static_cast<int>((least + 1) >> (32 - seen.exponent_bits)) + 1 - seen.max_exponent();
  return larger(exponent - format_of(type).fraction_bits, format_of(type).min_exponent());
}

/// The bit span of sums whose largest `size_key` is `peak`, and whose terms are multiples of 2^low.
WARPWRIGHT_HOST_DEVICE inline bit_span span_of_sums(std::uint32_t peak, int low) {
  return {low, exponent_of_key(peak) + 1};
}

}  // namespace warpwright::detail::exact

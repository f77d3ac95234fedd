#pragma once

#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>

#include "core/number_traits.hpp"

// Exact sums in f64 arithmetic. A level is an f64 that starts at the anchor 1.5 * 2^(unit + 52), so
// its last bit has weight 2^unit and adding a term rounds that term to a multiple of it. What the
// rounding left out, `term - (after - before)`, is exact and goes to a finer level. If the terms
// are multiples of the finest unit, nothing is lost; each level's bits, less the anchor's, are then
// its total as an integer.

namespace warpwright::detail::exact {

/// Some numbers are all multiples of 2^low, and below 2^top in magnitude.
struct bit_span {
  int low;
  int top;

  WARPWRIGHT_HOST_DEVICE int bits() const { return top - low; }
  WARPWRIGHT_HOST_DEVICE bit_span squared() const { return {2 * low, 2 * top}; }
};

/// The bits that one level covers when it takes up to `terms` terms: its total must stay within
/// 2^51 units of the anchor, or the last bit's weight would change.
WARPWRIGHT_HOST_DEVICE constexpr int level_bits(int terms) { return 51 - log2_up(terms); }

/// Whether levels with units from 2^finest to 2^coarsest can be held in normal, finite f64.
WARPWRIGHT_HOST_DEVICE constexpr bool levels_exist(int finest, int coarsest) {
  constexpr float_format f64 = format_of<double>();
  return finest >= f64.min_exponent() && coarsest + 53 < f64.max_exponent();
}

WARPWRIGHT_HOST_DEVICE inline double level_anchor(int unit) {
  constexpr float_format f64 = format_of<double>();
  const auto field = static_cast<std::uint32_t>(unit - f64.min_exponent() + 1);
  return bit_cast<double>(std::uint64_t{(field << 20) | (1U << 19)} << 32);
}

/// A level's total, in its units.
WARPWRIGHT_HOST_DEVICE inline std::int64_t level_total(double level, int unit) {
  return bit_cast<std::int64_t>(level) - bit_cast<std::int64_t>(level_anchor(unit));
}

/// The top four bits of an f32's exponent field sort it into one of 16 bins, each of which one
/// level can sum exactly, however unlike the items are.
struct f32_bins {
  static constexpr int count = 16;
  /// The shift that leaves an item's bin, with its sign above.
  static constexpr int shift = 27;
  /// The items that a level can take, since one spans 24 + 15 of its bits.
  static constexpr int capacity = 1 << 12;
  static_assert(level_bits(capacity) == 24 + 15);

  /// The last bit of an f32 whose exponent field is the bin's least.
  WARPWRIGHT_HOST_DEVICE static constexpr int unit_of(int bin) {
    return (bin * 16) + format_of<float>().min_exponent() - 1;
  }
};

/// The sizes of some floats, judged by their leading bits: all of them but for f64, which gives 32
/// with the last one set if any later bit is. Signs are left out.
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

}  // namespace warpwright::detail::exact

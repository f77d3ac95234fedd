#pragma once

#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>

#include "core/number_traits.hpp"
#include "exact/proof.hpp"

// Error-free extraction: exact sums in f64 arithmetic (Rump, Ogita and Oishi, "Accurate
// floating-point summation part I: faithful rounding", 2008). A level is an f64 that starts at the
// anchor 1.5 * 2^(unit + 52), so its last bit has weight 2^unit and adding a term rounds that term
// to a multiple of it. What the rounding left out, `term - (after - before)`, is exact and goes to
// a finer level. If the terms are multiples of the finest unit, nothing is lost; each level's bits,
// less the anchor's, are then its total as an integer.

namespace warpwright::detail::exact {

/// The bits that one level covers when it takes up to `terms` terms: its total must stay within
/// 2^51 units of the anchor, or the last bit's weight would change.
WARPWRIGHT_HOST_DEVICE constexpr int level_bits(int terms) { return f64_bits - 2 - log2_up(terms); }

/// Whether levels with units from 2^finest to 2^coarsest can be held in normal, finite f64.
WARPWRIGHT_HOST_DEVICE constexpr bool levels_exist(int finest, int coarsest) {
  constexpr float_format f64 = format_of<double>();
  return finest >= f64.min_exponent() && coarsest + f64_bits < f64.max_exponent();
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
  /// The number of items that a level can take, given that the items of a bin span 24 + 15 bits.
  static constexpr int capacity = 1 << 12;
  static_assert(level_bits(capacity) == 24 + 15);

  /// The last bit of an f32 whose exponent field is the bin's least.
  WARPWRIGHT_HOST_DEVICE static constexpr int unit_of(int bin) {
    return (bin * 16) + format_of<float>().min_exponent() - 1;
  }
};

}  // namespace warpwright::detail::exact

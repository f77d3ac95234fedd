#pragma once

#include <warpwright/detail/core/float_types.hpp>
#include <warpwright/detail/core/standard.hpp>

namespace warpwright::detail::exact {

inline constexpr int f64_bits = format_of<double>().fraction_bits + 1;

/// `high + low`, unrounded.
struct float_pair {
  double high;
  double low;
};

/// This and `two_product` are the error-free transformations of Ogita, Rump and Oishi, "Accurate
/// sum and dot product", 2005.
WARPWRIGHT_HOST_DEVICE inline float_pair two_sum(double a, double b) {
  const double sum = a + b;
  const double from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

/// The f64 next to `high + low` whose last bit is odd, unless an f64 is exactly that sum. Rounding
/// it to a narrower float gives the sum's own rounding (Boldo and Melquiond, "Emulation of FMA and
/// correctly rounded sums: proved algorithms using rounding to odd", 2008).
WARPWRIGHT_HOST_DEVICE inline double round_to_odd(const float_pair& sum) {
  const auto bits = bit_cast<std::uint64_t>(sum.high);
  const std::uint64_t inexact = sum.low != 0 ? 1 : 0;
  const std::uint64_t overshoots = (bits ^ bit_cast<std::uint64_t>(sum.low)) >> 63;
  return bit_cast<double>((bits - (inexact & overshoots)) | inexact);
}

}  // namespace warpwright::detail::exact

#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "exact/estimate.hpp"

// The arithmetic of softmax, which both back ends compile, so that they give the same bits. It uses
// only operations that IEEE 754 defines exactly, and fuses a product only where it says `fma`. The
// exponentials are summed in fixed point, so their order cannot matter.

namespace warpwright::detail::softmax {

enum class variant : std::uint8_t { softmax, log_softmax, logsumexp };

/// `Float` is the type of the arithmetic. With `Coarse`, the results will be rounded to 16 bits.
template <class Float, bool Coarse = false>
struct precision {
  using value = Float;
  static constexpr bool is_coarse = Coarse;
  static constexpr bool is_wide = sizeof(Float) == 8;
  /// Of the Taylor polynomial.
  static constexpr int degree = is_wide ? 13 : 7 - (Coarse ? 3 : 0);
  /// Exponentials are scaled by 2^boost, so none is subnormal, and a run of `most_run` has a sum
  /// below 2^64.
  static constexpr int boost = 58;
  static constexpr int most_run = 32;
  /// The sum's last bit has the weight 2^-unit_bits. Even 2^32 items then lose under an ulp.
  static constexpr int unit_bits = is_wide ? boost + 32 : boost;
  /// Below this, an exponential rounds to zero.
  static constexpr Float cutoff = is_wide ? -746 : -105;
};

// NOLINTNEXTLINE(modernize-use-std-numbers): its products with exponents must be exact.
inline constexpr double ln2_high = 0x1.62e42fee00000p-1;
inline constexpr double ln2_low = 0x1.a39ef35793c76p-33;

WARPWRIGHT_HOST_DEVICE constexpr double inverse_factorial(int n) {
  double product = 1;
  for (int i = 2; i <= n; ++i) product *= i;
  return 1 / product;
}

/// The terms of the exponential's series from `Power` on, over `x^Power`.
template <int Power, int Degree, class Float>
WARPWRIGHT_HOST_DEVICE Float series(Float x) {
  constexpr auto coefficient = static_cast<Float>(inverse_factorial(Power));
  if constexpr (Power == Degree) {
    return coefficient;
  } else {
    return std::fma(series<Power + 1, Degree>(x), x, coefficient);
  }
}

/// `exp(item - peak) * 2^boost`, or 0 if the item is above the peak or is no number. It has no
/// branch, so that loops over it vectorise. The range reduction is that of Cody and Waite,
/// "Software manual for the elementary functions", 1980.
template <class Precision, class Float>
WARPWRIGHT_HOST_DEVICE Float boosted_exp(Float item, Float peak) {
  using bits = bits_of<Float>;
  constexpr int fraction_bits = format_of<Float>().fraction_bits;
  // Adding this rounds to a whole number, and leaves that plus the boost in the low bits.
  constexpr auto shifter = static_cast<Float>((bits{3} << (fraction_bits - 1)) + Precision::boost);
  // NOLINTNEXTLINE(modernize-use-std-numbers): as for `ln2_high`.
  constexpr auto high = static_cast<Float>(Precision::is_wide ? ln2_high : 0x1.62e4p-1);
  constexpr auto low = static_cast<Float>((ln2_high - high) + ln2_low);

  const Float gap = item - peak;
  const Float shifted = std::fma(gap, static_cast<Float>(1 / (ln2_high + ln2_low)), shifter);
  const Float doublings = shifted - shifter;
  Float rest = std::fma(doublings, -high, gap);
  if constexpr (Precision::is_coarse) {
    rest = std::fma(doublings, -low, rest);
  } else {
    const Float from_peak = gap - item;
    const Float gap_error = (item - (gap - from_peak)) - (peak + from_peak);
    rest += std::fma(doublings, -low, gap_error);
  }
  const bits scaled = bit_cast<bits>(series<0, Precision::degree>(rest)) +
                      (bit_cast<bits>(shifted) << fraction_bits);
  const bits keeps = (bits{0} - bits{gap > Precision::cutoff}) & (bits{0} - bits{gap <= 0});
  return bit_cast<Float>(scaled & keeps);
}

/// `log(1 + x)`, for a finite `x` that is not negative, within an ulp.
WARPWRIGHT_HOST_DEVICE inline double log_of_one_plus(double x) {
  const exact::float_pair sum = exact::two_sum(1, x);
  // The sum is 2^doublings times a number between the roots of 1/2 and 2.
  constexpr std::uint64_t root_of_half = 0x3fe6a09e667f3bcd;
  const std::uint64_t above = bit_cast<std::uint64_t>(sum.high) - root_of_half;
  const auto doublings = static_cast<double>(static_cast<int>(above >> 52));
  const double rest =
      bit_cast<double>((above & format_of<double>().fraction_mask()) + root_of_half) - 1;
  // log(1 + rest) is twice the inverse hyperbolic tangent of this ratio.
  const double ratio = rest / (2 + rest);
  double tail = 0;
  WARPWRIGHT_UNROLL
  for (int power = 23; power > 1; power -= 2) tail = (tail + (2.0 / power)) * (ratio * ratio);
  const double half_square = 0.5 * rest * rest;
  const double small =
      std::fma(ratio, half_square + tail, std::fma(doublings, ln2_low, sum.low / sum.high));
  return std::fma(doublings, ln2_high, rest - (half_square - small));
}

/// A slice's two largest items, which may be equal. Only the logarithms need the second.
template <class Float>
struct peaks {
  static constexpr Float lowest = -std::numeric_limits<Float>::infinity();

  Float first = lowest;
  Float second = lowest;
  bool has_nan = false;

  template <bool BothPeaks>
  WARPWRIGHT_HOST_DEVICE void see(Float item) {
    has_nan |= std::isnan(item);
    if constexpr (BothPeaks) second = greater(second, lesser(first, item));
    first = greater(first, item);
  }

  WARPWRIGHT_HOST_DEVICE peaks operator+(const peaks& other) const {
    return {greater(first, other.first),
            greater(greater(second, other.second), lesser(first, other.first)),
            has_nan || other.has_nan};
  }

  /// What the exponentials are measured from. A logarithm needs all the bits of what the other
  /// items add to the largest one's 1, however little that is.
  template <bool BothPeaks>
  WARPWRIGHT_HOST_DEVICE Float origin() const {
    return BothPeaks ? second : first;
  }

 private:
  // What these make of a NaN does not matter, so each back end has its quickest form.
#ifdef __CUDA_ARCH__
  __device__ static Float greater(Float a, Float b) { return fmax(a, b); }
  __device__ static Float lesser(Float a, Float b) { return fmin(a, b); }
#else
  static Float greater(Float a, Float b) { return larger(a, b); }
  static Float lesser(Float a, Float b) { return smaller(a, b); }
#endif
};

/// The sum of up to `most_run` boosted exponentials.
template <class Precision>
struct run_sum {
  std::int64_t coarse = 0;
  std::uint64_t fine = 0;

  WARPWRIGHT_HOST_DEVICE void add(typename Precision::value term) { add(term, coarse, fine); }

  /// For a caller that keeps the words apart.
  WARPWRIGHT_HOST_DEVICE static void add(typename Precision::value term, std::int64_t& upper,
                                         std::uint64_t& lower) {
    if constexpr (Precision::is_wide) {
      const auto whole = static_cast<std::int64_t>(term * 0x1p-26);
      upper += whole;
      term = ((term * 0x1p-26) - static_cast<double>(whole)) * 0x1p58;
    }
    lower += static_cast<std::uint64_t>(static_cast<std::int64_t>(term));
  }

  WARPWRIGHT_HOST_DEVICE uint128 total() const {
    return (uint128{static_cast<std::uint64_t>(coarse)} << 58) + fine;
  }
};

/// A fixed-point sum as two f64.
template <class Precision>
WARPWRIGHT_HOST_DEVICE exact::float_pair value_of(uint128 total) {
  constexpr double unit = Precision::is_wide ? 0x1p-90 : 0x1p-58;
  static_assert(Precision::unit_bits == (Precision::is_wide ? 90 : 58));
  constexpr std::uint64_t piece = (std::uint64_t{1} << 43) - 1;
  const auto part = [&](int shift) {
    return static_cast<double>(
        static_cast<std::int64_t>(static_cast<std::uint64_t>(total >> shift) & piece));
  };
  const exact::float_pair upper =
      exact::two_sum(part(86) * (unit * 0x1p86), part(43) * (unit * 0x1p43));
  const exact::float_pair all = exact::two_sum(upper.high, part(0) * unit);
  return {all.high, all.low + upper.low};
}

/// What turns a slice's items, or for `softmax` their boosted exponentials, into its results.
template <class Precision, bool Logs>
struct normaliser {
  using value = typename Precision::value;

  /// The reciprocal of the boosted sum in two terms, or else the peak and the sum's logarithm.
  value first;
  value second;
  /// For logarithms.
  double logsumexp;

  WARPWRIGHT_HOST_DEVICE static normaliser of(const peaks<value>& top, uint128 total) {
    constexpr auto nan = static_cast<value>(NAN);
    if (top.has_nan || !std::isfinite(top.first)) return {nan, nan, top.has_nan ? nan : top.first};
    if constexpr (Logs) {
      using wide = precision<double>;
      // Equal peaks are both in the sum. Otherwise the first is not.
      const bool are_equal = top.first == top.second;
      const exact::float_pair others =
          value_of<Precision>(total - (are_equal ? uint128{1} << Precision::unit_bits : 0));
      const double scale = boosted_exp<wide, double>(top.second, top.first);
      const double log =
          log_of_one_plus(std::fma(others.high, scale, others.low * scale) * 0x1p-58);
      return {top.first, static_cast<value>(log), top.first + log};
    } else {
      const exact::float_pair sum = value_of<Precision>(total);
      const double reciprocal = 1 / sum.high;
      const auto leading = static_cast<value>(reciprocal);
      const double rest =
          std::fma(-sum.low, double{leading}, std::fma(-sum.high, double{leading}, 1.0)) *
          reciprocal;
      return {leading * static_cast<value>(0x1p-58), static_cast<value>(rest * 0x1p-58), 0};
    }
  }

  /// A NaN may have any bits.
  WARPWRIGHT_HOST_DEVICE value operator()(value given) const { return apply(given, first, second); }

  WARPWRIGHT_HOST_DEVICE static value apply(value given, value one, value other) {
    if constexpr (Logs) return (given - one) - other;
    return Precision::is_coarse ? given * one : std::fma(given, one, given * other);
  }

  WARPWRIGHT_HOST_DEVICE bool gives_nans() const { return std::isnan(first); }
};

}  // namespace warpwright::detail::softmax

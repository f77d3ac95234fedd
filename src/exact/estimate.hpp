#pragma once

#include <cmath>
#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>

#include "core/number_traits.hpp"
#include "exact/proof.hpp"

// A correctly rounded answer is unique, so any path that can prove its answer may give it. Here
// sums are kept in one or two f64, with enough beside them to show that they are exact or to bound
// their error. A result stands if both ends of that bound round alike; the rare one that does not
// is redone in the superaccumulator.

namespace warpwright::detail::exact {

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

/// Exact unless it overflows or underflows.
WARPWRIGHT_HOST_DEVICE inline float_pair two_product(double a, double b) {
#ifdef __CUDA_ARCH__
  const double product = __dmul_rn(a, b);  // Never fused with a later addition.
#else
  const double product = a * b;
#endif
  return {product, fma(a, b, -product)};
}

/// Marks an output whose result is yet to be recomputed. No real result has these bits.
inline constexpr std::uint64_t undecided = ~std::uint64_t{0};

/// The bits of `value` in a float type.
WARPWRIGHT_HOST_DEVICE inline std::uint64_t rounded_bits(double value, dtype type) {
  if (type == dtype::f32) return bit_cast<std::uint32_t>(static_cast<float>(value));
  if (type == dtype::f64) return bit_cast<std::uint64_t>(value);
  return format_of(type).convert(bit_cast<std::uint64_t>(value), format_of<double>());
}

/// The bits of `a + b`, rounded once.
WARPWRIGHT_HOST_DEVICE inline std::uint64_t rounded_bits(double a, double b, dtype type) {
  const float_pair sum = two_sum(a, b);
  auto bits = bit_cast<std::uint64_t>(sum.high);
  // Round to odd, so that the second rounding, to a narrower type, sees that the sum was inexact.
  if (type != dtype::f64 && sum.low != 0 && (bits & 1) == 0)
    bits += (sum.low < 0) == (sum.high < 0) ? 1 : -1;
  return rounded_bits(bit_cast<double>(bits), type);
}

/// A real number within `error` of `high + low`. A nonzero `error` includes a margin for the
/// rounding of `low +- error`.
struct estimate {
  double high;
  double low;
  double error;

  /// Its bits in a float type, or `undecided`.
  WARPWRIGHT_HOST_DEVICE std::uint64_t bits(dtype type) const {
    if (!(fabs(high) + fabs(low) + error < 0x1p1000)) return undecided;
    const std::uint64_t above = rounded_bits(high, low + error, type);
    return error == 0 || rounded_bits(high, low - error, type) == above ? above : undecided;
  }

  /// The estimate divided by `count`. The quotient must not come near underflow.
  WARPWRIGHT_HOST_DEVICE estimate over(std::int64_t count) const {
    const auto divisor = static_cast<double>(count);
    const float_pair value = two_sum(high, low);
    const double first = value.high / divisor;
    const float_pair rest = two_sum(fma(-first, divisor, value.high), value.low);
    const double second = rest.high / divisor;
    const double lost = error + fabs(rest.low) + fabs(fma(-second, divisor, rest.high));
    return {first, second, lost == 0 ? 0 : (2 * lost / divisor) + (fabs(second) * 0x1p-51)};
  }
};

/// `count * squares - sum^2`.
WARPWRIGHT_HOST_DEVICE inline estimate scaled_variance(const estimate& sum, const estimate& squares,
                                                       std::int64_t count) {
  const auto n = static_cast<double>(count);
  const float_pair s = two_sum(sum.high, sum.low);
  const float_pair q = two_sum(squares.high, squares.low);
  const float_pair scaled = two_product(n, q.high);
  const float_pair square = two_product(s.high, s.high);
  const float_pair leading = two_sum(scaled.high, -square.high);
  // Each of these five terms is within 2^-52 of the larger product, so all their roundings, and the
  // square of `s.low`, stay under 2^-100 of it.
  const double rest = leading.low + scaled.low - square.low + (n * q.low) - (2 * s.high * s.low);
  const double carried = (n * squares.error) + (((2 * fabs(s.high)) + sum.error) * sum.error);
  return {leading.high, rest, (larger(scaled.high, square.high) * 0x1p-100) + (2 * carried)};
}

/// A sum in one f64, or in two f64 of which only the second can round. `peak` is the largest
/// `size_key` that the last term, which is the term that rounds, has reached.
template <int Terms>
struct tracked_sum {
  double terms[Terms];

  WARPWRIGHT_HOST_DEVICE void add(double value, std::uint32_t& peak) {
    if constexpr (Terms == 2) {
      const float_pair sum = two_sum(terms[0], value);
      terms[0] = sum.high;
      value = sum.low;
    }
    add_small(value, peak);
  }

  WARPWRIGHT_HOST_DEVICE void add_small(double value, std::uint32_t& peak) {
    terms[Terms - 1] += value;
#ifdef __CUDA_ARCH__
    if constexpr (Terms == 1) {
      // One instruction: the top word of a sum of narrower floats orders as a finite f32 does.
      peak = __float_as_uint(
          fmaxf(__uint_as_float(peak), fabsf(__int_as_float(__double2hiint(terms[0])))));
      return;
    }
#endif
    peak = larger(peak, size_key(terms[Terms - 1]));
  }

  WARPWRIGHT_HOST_DEVICE void add(const tracked_sum& other, std::uint32_t& peak) {
    add(other.terms[0], peak);
    if constexpr (Terms == 2) add_small(other.terms[1], peak);
  }

  /// Each item causes at most `additions` additions, and each addition errs by at most 2^-53 of the
  /// peak.
  WARPWRIGHT_HOST_DEVICE estimate value(std::uint32_t peak, int low, std::int64_t count,
                                        int additions) const {
    const auto above_peak = bit_cast<double>(std::uint64_t{peak + 1} << 32);
    const double error =
        span_of_sums(peak, low).fits_f64()
            ? 0
            : above_peak * (static_cast<double>(count) * ((additions + 1) * 0x1p-53));
    return {terms[0], Terms == 2 ? terms[Terms - 1] : 0, error};
  }
};

}  // namespace warpwright::detail::exact

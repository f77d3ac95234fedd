#pragma once

#include <cstdint>

#include "exact/interval.cuh"

// Means, variances and square roots of estimated sums, and their rounding. Every step keeps the
// rule of `interval.cuh`: the ends are both the true value, or else neither is.

namespace warpwright::detail::exact {

inline constexpr double least_f64 = 0x1p-1074;

/// An estimate that can decide nothing. Adding to it leaves it so, unless the sum is not finite.
__device__ inline precise_interval unbounded() { return {0, {-HUGE_VAL, HUGE_VAL}}; }

__device__ inline interval plus_product(const interval& sum, double a, double b) {
  return {__fma_rd(a, b, sum.down), __fma_ru(a, b, sum.up)};
}

__device__ inline interval widened(const interval& value, double margin) {
  return value + interval{-margin, margin};
}

/// A sum of three terms: `high` plus a number in `rest`.
struct triple_interval {
  double high = 0;
  precise_interval rest;

  __device__ void add(double term) {
    const float_pair sum = two_sum(high, term);
    high = sum.high;
    rest.add_small(sum.low);
  }

  __device__ void add_product(double a, double b) {
    const double product = __dmul_rn(a, b);
    add(product);
    add_error_of(product, a, b);
  }

  /// Adds `a * b - product`. That is exact unless it underflows.
  __device__ void add_error_of(double product, double a, double b) {
    const interval error = plus_product({-product, -product}, a, b);
    rest.add_small(error.down);
    rest.low.up = __dadd_ru(rest.low.up, error.up - error.down);
  }

  __device__ triple_interval operator+(const triple_interval& other) const {
    triple_interval sum{high, rest + other.rest};
    sum.add(other.high);
    return sum;
  }

  __device__ precise_interval in_two_terms() const {
    if (!isfinite(high)) return {high, {}};
    const float_pair sum = two_sum(high, rest.high);
    return {sum.high, rest.low + sum.low};
  }
};

/// How far the square of a sum can be from that of `sum.high + sum.low.down`.
__device__ inline double square_margin(const precise_interval& sum) {
  const double width = __dadd_ru(sum.low.up, -sum.low.down);
  return __dmul_ru(width, 4 * (fabs(sum.high) + fabs(sum.low.down) + width));
}

/// `count * squares - sum^2`, for items narrower than f64, whose products cannot underflow.
__device__ inline precise_interval scaled_variance(const precise_interval& sum,
                                                   const precise_interval& squares, double count) {
  const float_pair scaled = two_product(count, squares.high);
  const float_pair square = two_product(sum.high, sum.high);
  const float_pair leading = two_sum(scaled.high, -square.high);
  interval low{__fma_rd(count, squares.low.down, leading.low),
               __fma_ru(count, squares.low.up, leading.low)};
  low = plus_product(low + scaled.low + -square.low, -2 * sum.high, sum.low.down);
  return {leading.high,
          widened(plus_product(low, -sum.low.down, sum.low.down), square_margin(sum))};
}

/// The same for f64 and integers, whose variance can cancel twice as many bits.
__device__ inline precise_interval scaled_variance(const precise_interval& sum,
                                                   const triple_interval& squares, double count) {
  const float_pair scaled = two_product(count, squares.high);
  triple_interval total{scaled.high, {scaled.low, {}}};
  total.add_product(-sum.high, sum.high);
  interval& low = total.rest.low;
  const auto add_small_product = [&](double a, double b) {
    const double product = __dmul_rn(a, b);
    total.rest.add_small(product);
    low = low + plus_product({-product, -product}, a, b);
  };
  add_small_product(count, squares.rest.high);
  add_small_product(-2 * sum.high, sum.low.down);
  low = {__fma_rd(count, squares.rest.low.down, low.down),
         __fma_ru(count, squares.rest.low.up, low.up)};
  low = widened(plus_product(low, -sum.low.down, sum.low.down), square_margin(sum));
  // Items that are not all equal differ by 2^-64 of the largest at least, so their result is at
  // least 2^-129 of the squares. Without this, no interval would decide a variance of 0.
  const precise_interval found = total.in_two_terms();
  if (found.is_finite() && found.coarse().up < 0x1p-132 * squares.high) return {};
  return found;
}

/// The same number, with nearly all of it in `high`. After a sum has cancelled, `low` may be as
/// large, and then a division would lose the bits that decide an f64.
__device__ inline precise_interval normalised(const precise_interval& value) {
  const double moved = fabs(value.low.up) < huge ? value.low.up : 0;
  const float_pair sum = two_sum(value.high, moved);
  return {sum.high, (value.low + -moved) + sum.low};
}

/// `count` is a whole number below 2^50, so that each remainder is exact.
__device__ inline precise_interval over(const precise_interval& value, double count) {
  const double reciprocal = __drcp_rn(count);
  const auto rounded_down = [&](double dividend) {
    double quotient = dividend * reciprocal;
    quotient = fma(fma(-quotient, count, dividend), reciprocal, quotient);
    return fma(-quotient, count, dividend) < 0 ? __dadd_rd(quotient, -least_f64) : quotient;
  };
  const double high = __dmul_rn(value.high, reciprocal);
  const interval rest = value.low + fma(-high, count, value.high);
  return {high, {rounded_down(rest.down), 0 - rounded_down(-rest.up)}};
}

/// `value` is zero, or far from underflow.
__device__ inline precise_interval square_root(const precise_interval& value) {
  const interval ends = value.coarse();
  if (ends.up == 0 && ends.down == 0) return {};
  const bool is_tight = ends.down > 0x1p-900 && ends.up < 1.5 * ends.down;
  if (!is_tight) return unbounded();
  const double root = sqrt(ends.up);
  const float_pair square = two_product(root, root);
  const interval rest = value.low + (interval{value.high, value.high} + -square.high) + -square.low;
  // The root is `root + step - step^2 / (2 root)`, where the step is `rest / (2 root)`.
  const double reciprocal = __drcp_rn(root);
  const interval step{0.5 * reciprocal * rest.down, 0.5 * reciprocal * rest.up};
  const double size = fmax(fabs(step.down), fabs(step.up));
  const double margin = __dmul_ru(size, fma(size, 2 * reciprocal, 0x1p-50));
  return {root,
          widened(step, size == 0 && (rest.down != 0 || rest.up != 0) ? 2 * least_f64 : margin)};
}

/// The `std` of two items is half their difference, which is often a tie that no root would decide.
/// But the root does show which f64 or integer the item of greater size is, and the sum has the
/// other. `root` is far from underflow.
__device__ inline precise_interval std_of_pair(const precise_interval& sum,
                                               const precise_interval& root) {
  const double half = copysign(0.5, sum.high);
  const float_pair leading = two_sum(half * sum.high, root.high);
  const float_pair greater = two_sum(leading.high, leading.low + (half * sum.low.up) + root.low.up);
  const double doubt = fabs(greater.low) + (root.low.up - root.low.down) +
                       (0x1p-40 * (fabs(sum.low.up) + fabs(root.low.up)));
  if (!sum.is_exact() || !(doubt < 0x1p-70 * greater.high)) return root;
  const precise_interval less_mean{-half * sum.high, plus_product({}, -half, sum.low.up)};
  return precise_interval{greater.high, {}} + less_mean;
}

__device__ inline std::uint64_t nearest_bits(double value, dtype type) {
  if (type == dtype::f32) return __float_as_uint(static_cast<float>(value));
  if (type == dtype::f64) return bit_cast<std::uint64_t>(value);
  return type == dtype::f16 ? nearest<float16>(value).bits : nearest<bfloat16>(value).bits;
}

/// The bits of an infinity or a NaN.
__device__ inline std::uint64_t special_bits(double value, dtype type) {
  return isnan(value) ? format_of(type).nan() : nearest_bits(value, type);
}

/// The bits of a finite `value` times both `scales`, or `undecided`. The scales are powers of two.
__device__ inline std::uint64_t decided_bits(const precise_interval& value, dtype type,
                                             float_pair scales = {1, 1}) {
  if (!isfinite(value.high + value.low.down + value.low.up)) return undecided;
  const auto scaled = [&](double end) { return end * scales.high * scales.low; };
  if (type == dtype::f64) {
    bool differ = false;
    const double result = scaled(value.round<double, true>(differ));
    // Scaling to a subnormal would round again.
    if (scales.high == 1 || fabs(result) > 0x1p-1022)
      return differ ? undecided : bit_cast<std::uint64_t>(result + 0.0);
  }
  interval ends = value.coarse();
  if (ends.is_exact()) return nearest_bits(scaled(ends.up + 0.0), type);
  if (type != dtype::f64) ends = ends.narrowed_to_odd();
  const std::uint64_t upper = nearest_bits(scaled(ends.up), type);
  return nearest_bits(scaled(ends.down), type) == upper ? upper : undecided;
}

}  // namespace warpwright::detail::exact

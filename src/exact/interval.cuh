#pragma once

#include "exact/running_sum.hpp"

// Sums in interval arithmetic, which costs little on a GPU since each addition there names its own
// rounding. The ends of an interval are either equal, or else both differ from the true value. A
// result stands if both ends round alike.

namespace warpwright::detail::exact {

struct interval {
  double down = 0;
  double up = 0;

  __device__ interval operator+(const interval& other) const {
    return {__dadd_rd(down, other.down), __dadd_ru(up, other.up)};
  }
  __device__ interval operator+(double term) const { return *this + interval{term, term}; }

  /// For a finite item. Moving its bits into an f64, which scales it, is quicker than converting
  /// it.
  __device__ void add_finite(float item) {
    constexpr int wider = format_of<double>().exponent_bits - format_of<float>().exponent_bits;
    const int bits = __float_as_int(item);
    const double scaled =
        __hiloint2double((bits >> wider) & static_cast<int>(0x8fffffff), bits << (32 - wider));
    constexpr double scale = 0x1p896;  // The difference of the two biases.
    *this = {__fma_rd(scaled, scale, down), __fma_ru(scaled, scale, up)};
  }

  /// Also true of an infinity or a NaN.
  __device__ bool is_exact() const { return !(down < up); }

  /// Moves each end of an inexact interval inwards to an odd f64. No tie of a narrower float is
  /// one, so each end then rounds as the numbers just inside it do.
  __device__ interval narrowed_to_odd() const {
    constexpr double least = 0x1p-1074;
    const auto is_odd = [](double end) { return (__double2loint(end) & 1) != 0; };
    return {is_odd(down) ? down : __dadd_ru(down, least), is_odd(up) ? up : __dadd_rd(up, -least)};
  }

  /// Sets `undecided` unless the result is certain. A sum of zero is +0 at the upper end.
  template <floating Result>
  __device__ Result round(bool& undecided) const {
    const auto upper = nearest<Result>(up);
    undecided |= static_cast<float>(nearest<Result>(down)) < static_cast<float>(upper);
    return upper;
  }
};

/// A number that rises with a finite item's exponent, and is small for any other item.
__device__ inline std::uint32_t size_code(double item) {
  return (2U * __double2hiint(item)) + (1U << 21);
}
__device__ inline bool is_huge(std::uint32_t code) { return code >= size_code(huge); }

/// A sum is `high` plus a number in `low`. Only items that are not finite can make `high` so, and
/// then `low` is a NaN or 0.
struct precise_interval {
  double high = 0;
  interval low;

  __device__ precise_interval operator+(const precise_interval& other) const {
    const float_pair sum = two_sum(high, other.high);
    return {sum.high, low + (other.low + sum.low)};
  }

  /// `term` must not be both finite and huge.
  __device__ void add_small(double term) {
    const float_pair sum = two_sum(high, term);
    *this = {sum.high, low + sum.low};
  }

  template <floating Item>
  __device__ void add(Item item) {
    const auto term = static_cast<double>(item);
    if (sizeof(Item) == 8 && is_huge(size_code(term))) [[unlikely]] {
      low = low + term;
    } else {
      add_small(term);
    }
  }

  __device__ bool is_finite() const { return isfinite(high); }
  __device__ bool is_exact() const { return !is_finite() || low.is_exact(); }
  __device__ interval coarse() const { return (is_finite() ? low : interval{}) + high; }

  /// As `interval::round`. A tie that is followed by tiny items leaves one end on the tie. With
  /// `BreaksTies`, that is decided by the fact that the ends are not the sum, at the cost of a
  /// branch.
  template <floating Result, bool BreaksTies = false>
  __device__ Result round(bool& undecided) const {
    bool differ = false;
    Result upper;
    if constexpr (sizeof(Result) == 8) {
      upper = high + low.up;
      differ = high + low.down < upper;
      upper = is_finite() ? upper : high;
    } else {
      upper = coarse().round<Result>(differ);
    }
    if (BreaksTies && differ) [[unlikely]]
      return round_inwards<Result>(undecided);
    undecided |= differ;
    return upper;
  }

 private:
  template <floating Result>
  __device__ Result round_inwards(bool& undecided) const {
    if constexpr (sizeof(Result) == 8) {
      const double upper = rounded_inwards(low.up, -1);
      undecided |= rounded_inwards(low.down, 1) < upper;
      return upper;
    } else {
      return coarse().narrowed_to_odd().round<Result>(undecided);
    }
  }

  /// Rounds `high + end`, and breaks a tie in the direction of `sign`.
  __device__ double rounded_inwards(double end, double sign) const {
    const float_pair sum = two_sum(high, end);
    const double step = 2 * sum.low;
    const double other = sum.high + step;
    return step * sign > 0 && other - sum.high == step ? other : sum.high;
  }
};

}  // namespace warpwright::detail::exact

#pragma once

#include <warpwright/detail/core/standard_math.hpp>
#include <warpwright/detail/exact/float_pair.hpp>
#include <warpwright/detail/exact/spilled_sum.hpp>

// An exact sum that is cheap to round after every item. Two f64 hold its leading bits, and whatever
// they cannot hold is spilled to a superaccumulator. That is read only if a bound on it cannot
// decide the rounding.

namespace warpwright::detail::exact {

/// The tie between the two `Result`s that enclose a sum. Just above a power of two the tie below
/// may be nearer, but at most twice as near.
template <floating Result>
WARPWRIGHT_HOST_DEVICE double tie_beside(double sum) {
  constexpr std::uint64_t half = std::uint64_t{1}
                                 << (f64_bits - 2 - format_of<Result>().fraction_bits);
  return bit_cast<double>((bit_cast<std::uint64_t>(sum) & (0 - half)) | half);
}

/// A sum is `high + low`, plus a rest that is no larger than about `bound`. Only items that are not
/// finite can make `high` so, and then `low` is a NaN or 0.
struct leading_sum {
  double high = 0;
  double low = 0;
  double bound = 0;

  /// Returns what has joined the rest. `term` must not be both finite and huge.
  WARPWRIGHT_HOST_DEVICE double add(double term) {
    const float_pair first = two_sum(high, term);
    const float_pair second = two_sum(low, first.low);
    high = first.high;
    low = second.high;
    bound += std::abs(second.low);
    return second.low;
  }

  struct rounding {
    /// If `doubt` is 0, `nearest` of this is the correctly rounded sum.
    double value;
    std::int64_t doubt;
  };

  /// It has no branch, so that loops over it vectorise.
  template <floating Result>
  WARPWRIGHT_HOST_DEVICE rounding round() const {
    const float_pair sum = two_sum(high, low);
    double value = sum.high;
    // Every comparison with a NaN is false, so a sum that is not finite is never in doubt.
    bool is_near_tie = false;
    if constexpr (sizeof(Result) == 8) {
      // The margin also covers the roundings of `low` with it.
      const double margin = (2 * bound) + (std::abs(low) * 0x1p-51);
      is_near_tie = high + (low - margin) < high + (low + margin);
    } else {
      is_near_tie = std::abs((value - tie_beside<Result>(value)) + sum.low) <= 4 * bound;
      value = round_to_odd(sum);
    }
    const std::uint64_t finite = std::abs(high) < HUGE_VAL ? ~std::uint64_t{0} : 0;
    return {bit_cast<double>((bit_cast<std::uint64_t>(value) & finite) |
                             (bit_cast<std::uint64_t>(high) & ~finite)),
            std::int64_t{is_near_tie} & std::int64_t{bound > 0}};
  }
};

/// The leading bits are apart from the spilled ones, so that a GPU can keep them in registers.
template <floating Item>
class bounded_sum {
 public:
  leading_sum leading;

  /// The sum starts as whatever is in `rest`. Unless that is empty, call `tighten` before rounding.
  WARPWRIGHT_HOST_DEVICE explicit bounded_sum(spilled_sum<Item>& rest) : rest_(rest) {}

  WARPWRIGHT_HOST_DEVICE spilled_sum<Item>& rest() const { return rest_; }

  WARPWRIGHT_HOST_DEVICE void clear() {
    leading = {};
    rest_.clear();
  }

  WARPWRIGHT_HOST_DEVICE void add(double term) {
    double spilled = term;
    if (const double size = std::abs(term); sizeof(Item) == 8 && size >= huge && size < HUGE_VAL) {
      leading.bound += size;
    } else {
      spilled = leading.add(term);
    }
    if (std::abs(spilled) > 0) [[unlikely]]  // It is a NaN once the sum is not finite.
      rest_.add(spilled);
  }

  /// Moves the leading bits of the whole sum to `leading`, and returns its rounding.
  WARPWRIGHT_HOST_DEVICE std::uint64_t tighten(float_format format = format_of<double>()) {
    if (!std::isfinite(leading.high)) return 0;
    const tightened found = tighten_apart(leading, rest_, format);
    leading = found.leading;
    return found.rounded;
  }

  /// Moves all of a finite sum to its rest.
  WARPWRIGHT_HOST_DEVICE void spill() {
    if (!std::isfinite(leading.high)) return;
    rest_.add(leading.high);
    rest_.add(leading.low);
    leading = {0, 0, HUGE_VAL};
  }

 private:
  struct tightened {
    leading_sum leading;
    std::uint64_t rounded;
  };

  WARPWRIGHT_NO_INLINE WARPWRIGHT_HOST_DEVICE static tightened tighten_apart(
      leading_sum given, spilled_sum<Item>& rest, float_format format) {
    bounded_sum sum(rest);
    sum.leading = given;
    sum.spill();
    const auto found = rest.take_leading(format);
    sum.leading.bound = found.bound;
    WARPWRIGHT_NO_UNROLL
    for (const double term : found.leading) sum.add(term);
    return {sum.leading, found.rounded};
  }

  spilled_sum<Item>& rest_;
};

}  // namespace warpwright::detail::exact

#pragma once

#include <cmath>
#include <cstdint>

#include "core/round_to_half.hpp"
#include "exact/digit_sink.hpp"
#include "exact/estimate.hpp"
#include "exact/terms.hpp"

// An exact sum that is cheap to round after every item. Two f64 hold its leading bits, and whatever
// they cannot hold is spilled to a superaccumulator. That is read only if a bound on it cannot
// decide the rounding.

namespace warpwright::detail::exact {

/// No array of items that are smaller than this can overflow an f64.
inline constexpr int huge_exponent = 960;
inline constexpr double huge = 0x1p960;

/// A finite float, whose exponent is raised to `floor` if it is lower. The float must be a multiple
/// of 2^floor.
template <floating Float>
WARPWRIGHT_HOST_DEVICE float_parts parts_above(Float value, int floor) {
  const float_parts parts = parts_of(value);
  const int lacking = larger(floor - parts.exponent, 0);
  return {parts.negative, parts.significand >> smaller(lacking, 63), parts.exponent + lacking};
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

/// The nearest `Result` to a sum of floats that are no wider. A NaN stays some NaN. It has no
/// branch, so that loops over it vectorise.
template <floating Result>
WARPWRIGHT_HOST_DEVICE Result nearest(double sum) {
  if constexpr (sizeof(Result) > 2) {
    return static_cast<Result>(sum);
  } else {
    constexpr bool is_bfloat = std::is_same_v<Result, bfloat16>;
#if __CUDA_ARCH__ >= 900
    return bit_cast<Result>(f64_to_half<is_bfloat>(sum));
#else
    // Rounds to odd, to an f32's width.
    constexpr std::uint64_t dropped = (1 << 29) - 1;
    const auto bits = bit_cast<std::uint64_t>(sum);
    const std::uint64_t odd = (bits | ((bits & dropped) + dropped)) & ~dropped;
    return bit_cast<Result>(round_to_half<is_bfloat>(static_cast<float>(bit_cast<double>(odd))));
#endif
  }
}

/// The tie between the two `Result`s that enclose a sum. Just above a power of two the tie below
/// may be nearer, but at most twice as near.
template <floating Result>
WARPWRIGHT_HOST_DEVICE double tie_beside(double sum) {
  constexpr std::uint64_t half = std::uint64_t{1}
                                 << (f64_bits - 2 - format_of<Result>().fraction_bits);
  return bit_cast<double>((bit_cast<std::uint64_t>(sum) & (0 - half)) | half);
}

/// Gives every NaN the same bits.
template <floating Result>
WARPWRIGHT_HOST_DEVICE Result with_usual_nan(Result value) {
  using bits = bits_of<Result>;
  constexpr float_format format = format_of<Result>();
  const auto given = bit_cast<bits>(value);
  const auto magnitude = static_cast<bits>(given & static_cast<bits>(format.sign_bit() - 1));
  return bit_cast<Result>(
      magnitude > static_cast<bits>(format.infinity()) ? static_cast<bits>(format.nan()) : given);
}

/// The digits of a superaccumulator for sums of `Item`. Only those in use are ever touched.
template <floating Item>
class spilled_sum {
  using layout = superaccumulator<Item, moments::sum>;

 public:
  static constexpr int floor = layout::floor;
  static constexpr int digits = layout::sum_digits;

  // NOLINTNEXTLINE(modernize-use-equals-default): that would zero the digits of `spilled_sum{}`.
  WARPWRIGHT_HOST_DEVICE spilled_sum() {}
  spilled_sum(const spilled_sum&) = delete;
  spilled_sum& operator=(const spilled_sum&) = delete;
  ~spilled_sum() = default;

  WARPWRIGHT_HOST_DEVICE bool empty() const { return used_.begin >= used_.end; }
  WARPWRIGHT_HOST_DEVICE void clear() { used_ = {}; }
  WARPWRIGHT_HOST_DEVICE std::int64_t digit(int index) const {
    return index >= used_.begin && index < used_.end ? digits_[index] : 0;
  }

  /// Adds `amount` times the weight of a digit. `amount` must be under 2^52 in magnitude.
  WARPWRIGHT_HOST_DEVICE void add_to_digit(int index, std::int64_t amount) {
    if (amount == 0) return;
    use(index, index + 1);
    digits_[index] += amount;
    count_additions(1 << 20);
  }

  /// `term` must be finite, and a sum of items.
#ifdef __CUDA_ARCH__
  [[gnu::noinline]]
#endif
  WARPWRIGHT_HOST_DEVICE void add(double term) {
    if (term == 0) return;
    const float_parts parts = parts_above(term, floor);
    const int first = static_cast<int>(static_cast<unsigned>(parts.exponent - floor) / digit_bits);
    if (first < used_.begin || first + 3 > used_.end) use(first, first + 3);
    digit_sink{digits_, floor}.add(parts.negative, parts.significand, parts.exponent);
    count_additions(1);
  }

  WARPWRIGHT_HOST_DEVICE void add(const spilled_sum& other) {
    if (other.empty()) return;
    use(other.used_.begin, other.used_.end);
    for (int i = other.used_.begin; i < other.used_.end; ++i) digits_[i] += other.digits_[i];
    count_additions(other.additions_ + 1);
  }

  static constexpr int leading_count = 5;
  struct summary {
    /// The bits of the whole sum, correctly rounded.
    std::uint64_t rounded;
    /// The digits that were taken out, and a bound on what is left.
    double leading[leading_count];
    double bound;
  };

  /// Rounds the sum, and then takes out its leading digits, unless they are huge.
  [[gnu::noinline]] WARPWRIGHT_HOST_DEVICE summary take_leading(float_format format) {
    wide_number number{digits_, floor};
    number.settle(used_);
    summary found{round_number(number, format), {}, HUGE_VAL};
    const std::int64_t sign = number.negative ? -1 : 1;
    WARPWRIGHT_NO_UNROLL
    for (int i = number.begin; i < number.end; ++i) digits_[i] *= sign;
    used_ = {number.begin, number.end};
    additions_ = 1;
    const auto weight = [&] { return floor + (used_.end * digit_bits); };
    if (!empty() && weight() > huge_exponent) return found;
    for (double& term : found.leading) {
      if (empty()) break;
      const auto top = static_cast<double>(digits_[--used_.end]);
      term = std::ldexp(top, weight());
    }
    found.bound = empty() ? 0 : std::ldexp(1.0, weight());
    return found;
  }

 private:
  [[gnu::noinline]] WARPWRIGHT_HOST_DEVICE void use(int begin, int end) {
    if (empty()) used_ = {begin, begin};
    WARPWRIGHT_NO_UNROLL
    while (used_.begin > begin) digits_[--used_.begin] = 0;
    WARPWRIGHT_NO_UNROLL
    while (used_.end < end) digits_[used_.end++] = 0;
  }

  /// Two sums that are both about to carry can still be added.
  WARPWRIGHT_HOST_DEVICE void count_additions(int count) {
    additions_ += count;
    if (additions_ < (1 << 29)) return;
    use(used_.begin, smaller(used_.end + 1, digits));
    carry(digits_ + used_.begin, used_.end - used_.begin);
    additions_ = 1;
  }

  digit_range used_;
  int additions_ = 0;
  std::int64_t digits_[digits];
};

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
class running_sum {
 public:
  leading_sum leading;

  /// The sum starts as whatever is in `rest`. Unless that is empty, call `tighten` before `round`.
  WARPWRIGHT_HOST_DEVICE explicit running_sum(spilled_sum<Item>& rest) : rest_(rest) {}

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

  template <floating Result>
  WARPWRIGHT_HOST_DEVICE Result round() {
    const auto [value, doubt] = leading.round<Result>();
    if (doubt == 0) [[likely]]
      return with_usual_nan(nearest<Result>(value));
    return bit_cast<Result>(static_cast<bits_of<Result>>(tighten(format_of<Result>())));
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

  [[gnu::noinline]] WARPWRIGHT_HOST_DEVICE static tightened tighten_apart(leading_sum given,
                                                                          spilled_sum<Item>& rest,
                                                                          float_format format) {
    running_sum sum(rest);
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

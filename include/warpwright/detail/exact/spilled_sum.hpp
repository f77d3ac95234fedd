#pragma once

#include <warpwright/detail/core/standard_math.hpp>
#include <warpwright/detail/exact/digit_sink.hpp>
#include <warpwright/detail/exact/float_parts.hpp>
#include <warpwright/detail/exact/wide_number.hpp>

namespace warpwright::detail::exact {

/// No array of items that are smaller than this can overflow an f64.
inline constexpr int huge_exponent = 960;
inline constexpr double huge = 0x1p960;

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
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
  WARPWRIGHT_NO_INLINE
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

  /// Brings every digit into `[-2^31, 2^31)`. The digits then depend on the sum's value alone.
  WARPWRIGHT_HOST_DEVICE void carry_digits() { count_additions(most_additions); }

  static constexpr int leading_count = 5;
  struct summary {
    /// The bits of the whole sum, correctly rounded.
    std::uint64_t rounded;
    /// The digits that were taken out, and a bound on what is left.
    double leading[leading_count];
    double bound;
  };

  /// Rounds the sum, and then takes out its leading digits, unless they are huge.
  WARPWRIGHT_NO_INLINE WARPWRIGHT_HOST_DEVICE summary take_leading(float_format format) {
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
  WARPWRIGHT_NO_INLINE WARPWRIGHT_HOST_DEVICE void use(int begin, int end) {
    if (empty()) used_ = {begin, begin};
    WARPWRIGHT_NO_UNROLL
    while (used_.begin > begin) digits_[--used_.begin] = 0;
    WARPWRIGHT_NO_UNROLL
    while (used_.end < end) digits_[used_.end++] = 0;
  }

  /// Two sums that are both about to carry can still be added.
  static constexpr int most_additions = 1 << 29;

  WARPWRIGHT_HOST_DEVICE void count_additions(int count) {
    additions_ += count;
    if (additions_ < most_additions) return;
    use(used_.begin, smaller(used_.end + 1, digits));
    carry(digits_ + used_.begin, used_.end - used_.begin);
    additions_ = 1;
  }

  digit_range used_;
  int additions_ = 0;
  std::int64_t digits_[digits];
};

}  // namespace warpwright::detail::exact

#pragma once

#include <cmath>
#include <cstdint>

#include <warpwright/detail/exact/bounded_sum.hpp>

#include "core/round_to_half.hpp"
#include "exact/digit_sink.hpp"
#include "exact/estimate.hpp"
#include "exact/terms.hpp"

namespace warpwright::detail::exact {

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

/// A `bounded_sum` that rounds with the processor's own conversions, as a scan does after each
/// item.
template <floating Item>
class running_sum : public bounded_sum<Item> {
 public:
  WARPWRIGHT_HOST_DEVICE explicit running_sum(spilled_sum<Item>& rest) : bounded_sum<Item>(rest) {}

  template <floating Result>
  WARPWRIGHT_HOST_DEVICE Result round() {
    const auto [value, doubt] = this->leading.template round<Result>();
    if (doubt == 0) [[likely]]
      return with_usual_nan(nearest<Result>(value));
    return bit_cast<Result>(static_cast<bits_of<Result>>(this->tighten(format_of<Result>())));
  }
};

}  // namespace warpwright::detail::exact

#pragma once

#include <cstdint>

#include "exact/superaccumulator.hpp"
#include "exact/wide_number.hpp"

namespace warpwright::detail::exact {

/// The digits of one sum in a thread's superaccumulator: a sink, as in `terms.hpp`. A word takes
/// 2^30 additions before it needs a `carry`.
struct digit_sink {
  std::int64_t* digits;
  int floor;

  WARPWRIGHT_HOST_DEVICE void add(bool negative, std::uint64_t magnitude, int exponent) const {
    const auto position = static_cast<unsigned>(exponent - floor);
    const unsigned shift = position % digit_bits;
    const std::uint64_t rest = magnitude >> (digit_bits - shift);
    const std::int64_t sign = negative ? -1 : 1;
    std::int64_t* digit = digits + (position / digit_bits);
    digit[0] += sign * static_cast<std::int64_t>((magnitude << shift) & digit_mask);
    digit[1] += sign * static_cast<std::int64_t>(rest & digit_mask);
    digit[2] += sign * static_cast<std::int64_t>(rest >> digit_bits);
  }
};

/// Brings every digit but the last into `[-2^31, 2^31)`, which keeps a small negative sum short.
WARPWRIGHT_HOST_DEVICE inline void carry(std::int64_t* digits, int count) {
  constexpr std::int64_t base = digit_mask + 1;
  WARPWRIGHT_NO_UNROLL
  for (int i = 0; i + 1 < count; ++i) {
    const std::int64_t over = (digits[i] + (base / 2)) >> digit_bits;
    digits[i] -= over * base;
    digits[i + 1] += over;
  }
}

/// Where the digits that are not zero lie.
WARPWRIGHT_HOST_DEVICE inline digit_range used_digits(const std::int64_t* digits, int count) {
  digit_range used{0, count};
  while (used.end > 0 && digits[used.end - 1] == 0) --used.end;
  while (used.begin < used.end && digits[used.begin] == 0) ++used.begin;
  return used;
}

}  // namespace warpwright::detail::exact

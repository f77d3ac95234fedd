#pragma once

#include <warpwright/detail/core/standard.hpp>
#include <warpwright/detail/exact/digit_layout.hpp>

namespace warpwright::detail::exact {

struct plain_addition {
  WARPWRIGHT_HOST_DEVICE static void add(std::int64_t* word, std::int64_t term) { *word += term; }
};

/// The digits of one sum in a superaccumulator, to which `add` adds +-magnitude * 2^exponent. A
/// word takes 2^30 additions before it needs a `carry`.
template <class Addition>
struct basic_digit_sink {
  std::int64_t* digits;
  int floor;

  WARPWRIGHT_HOST_DEVICE void add(bool negative, std::uint64_t magnitude, int exponent) const {
    const auto position = static_cast<unsigned>(exponent - floor);
    const unsigned shift = position % digit_bits;
    const std::uint64_t rest = magnitude >> (digit_bits - shift);
    const std::int64_t sign = negative ? -1 : 1;
    std::int64_t* digit = digits + (position / digit_bits);
    Addition::add(digit, sign * static_cast<std::int64_t>((magnitude << shift) & digit_mask));
    Addition::add(digit + 1, sign * static_cast<std::int64_t>(rest & digit_mask));
    Addition::add(digit + 2, sign * static_cast<std::int64_t>(rest >> digit_bits));
  }
};

/// For a thread's own superaccumulator.
using digit_sink = basic_digit_sink<plain_addition>;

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

}  // namespace warpwright::detail::exact

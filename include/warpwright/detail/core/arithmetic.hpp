#pragma once

#include <warpwright/detail/core/standard.hpp>
#include <warpwright/host_device.hpp>

namespace warpwright::detail {

template <std::size_t Bytes>
using unsigned_of_size = std::conditional_t<
    Bytes == 1, std::uint8_t,
    std::conditional_t<Bytes == 2, std::uint16_t,
                       std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>>>;

// The standard library's versions cannot be called from device code.

template <class T>
WARPWRIGHT_HOST_DEVICE constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
WARPWRIGHT_HOST_DEVICE constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

template <class T>
WARPWRIGHT_HOST_DEVICE constexpr T divide_up(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
WARPWRIGHT_HOST_DEVICE constexpr T round_up(T value, T multiple) {
  return divide_up(value, multiple) * multiple;
}

// NVRTC has 128-bit integers only on request, and nothing that it compiles needs these three.
#ifndef __CUDACC_RTC__
__extension__ using uint128 = unsigned __int128;

/// The top half of the 128-bit product.
WARPWRIGHT_HOST_DEVICE constexpr std::uint64_t multiply_high(std::uint64_t a, std::uint64_t b) {
  return static_cast<std::uint64_t>((uint128{a} * b) >> 64);
}

/// Divides by multiplying with a precomputed reciprocal, since a GPU has no integer divide
/// instruction.
struct divisor {
  std::int64_t value = 1;
  std::uint64_t reciprocal = ~std::uint64_t{0};

  divisor() = default;
  explicit divisor(std::int64_t positive)
      : value(positive), reciprocal(~std::uint64_t{0} / positive) {}

  /// `dividend` must not be negative.
  WARPWRIGHT_HOST_DEVICE std::int64_t quotient(std::int64_t dividend) const {
    const auto estimate = static_cast<std::int64_t>(multiply_high(dividend, reciprocal));
    return estimate + (dividend - (estimate * value) >= value ? 1 : 0);  // At most 1 too low.
  }
};
#endif

/// A binary search for the first index under `count` at which `holds` is true; `count` if there is
/// none.
template <class Predicate>
WARPWRIGHT_HOST_DEVICE std::int64_t first_where(std::int64_t count, Predicate holds) {
  std::int64_t low = 0;
  for (std::int64_t high = count; low < high;) {
    const std::int64_t middle = (low + high) / 2;
    if (holds(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

/// The least k with 2^k >= value.
WARPWRIGHT_HOST_DEVICE constexpr int log2_up(int value) {
  int bits = 0;
  while ((1 << bits) < value) ++bits;
  return bits;
}

}  // namespace warpwright::detail

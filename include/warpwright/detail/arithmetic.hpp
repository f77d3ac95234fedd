#pragma once

#include <cstdint>

#include <warpwright/host_device.hpp>

namespace warpwright::detail {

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

__extension__ using uint128 = unsigned __int128;

/// The top half of the 128-bit product.
WARPWRIGHT_HOST_DEVICE constexpr std::uint64_t multiply_high(std::uint64_t a, std::uint64_t b) {
  return static_cast<std::uint64_t>((uint128{a} * b) >> 64);
}

/// The least k with 2^k >= value.
WARPWRIGHT_HOST_DEVICE constexpr int log2_up(int value) {
  int bits = 0;
  while ((1 << bits) < value) ++bits;
  return bits;
}

}  // namespace warpwright::detail

#pragma once

#include <bit>
#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>

namespace warpwright::detail::gemm::gpu {

/// Division of numbers under 2^31, by one multiplication and a shift.
struct short_divisor {
  int value;
  int shift;
  unsigned multiplier;

  short_divisor() : short_divisor(1) {}
  explicit short_divisor(int positive)
      : value(positive),
        shift(static_cast<int>(std::bit_width(positive - 1U))),
        multiplier(divide_up<std::uint64_t>(std::uint64_t{1} << (31 + shift), positive)) {}

#ifdef __CUDACC__
  /// Gives the quotient, and leaves the remainder in `dividend`.
  __device__ int take_from(int& dividend) const {
    const auto quotient = static_cast<int>(__umulhi(2U * dividend, multiplier) >> shift);
    dividend -= quotient * value;
    return quotient;
  }
#endif
};

}  // namespace warpwright::detail::gemm::gpu

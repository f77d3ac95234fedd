#pragma once

#include <algorithm>
#include <cstdint>

#include "core/item_bits.hpp"
#include "gemm/product.hpp"

namespace warpwright::detail::gemm::cpu {

/// Whether a few items of each operand show subnormal products. Many CPUs take some 100 cycles for
/// each instruction that meets one, so even a small product then repays its threads.
inline bool seems_to_underflow(const product& whole) {
  const float_format format = format_of(whole.a.type);
  const auto least_exponent = [&](const gemm_operand& source, std::int64_t lines) {
    constexpr int samples = 8;
    std::uint64_t least = format.infinity();
    for (std::int64_t i = 0; i < samples; ++i) {
      const std::int64_t place =
          (i * lines / samples * source.line_stride) + (i * whole.k / samples * source.k_stride);
      const std::uint64_t size =
          load_bits(source.data, place, static_cast<int>(size_of(source.type))) &
          (format.sign_bit() - 1);
      if (size != 0) least = std::min(least, size);
    }
    return format.exponent_of(least) + format.fraction_bits;
  };
  const float_format sums = format_of(sum_type(whole.a.type));
  return whole.k > 0 && least_exponent(whole.a, whole.m) + least_exponent(whole.b, whole.n) <
                            sums.min_exponent() + sums.fraction_bits;
}

}  // namespace warpwright::detail::gemm::cpu

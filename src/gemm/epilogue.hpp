#pragma once

#include <cmath>
#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/float16.hpp>
#include <warpwright/host_device.hpp>

namespace warpwright::detail::gemm {

/// The last step of every item of C, the same on every device. With `beta == 0` it is
/// `alpha * sum` instead.
template <class Sum>
WARPWRIGHT_HOST_DEVICE Sum blend(Sum alpha, Sum sum, Sum beta, Sum old) {
  return std::fma(alpha, sum, beta * old);
}

/// Rounds a sum into C's type. Every NaN becomes the one with all bits set but the sign, which is
/// what a GPU's f32 instructions give.
template <class Item, class Sum>
WARPWRIGHT_HOST_DEVICE Item to_output(Sum sum) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Item) == 2) {
    constexpr bool bfloat = Item::format().exponent_bits == 8;
    return bit_cast<Item>(static_cast<std::uint16_t>(pack_halves<bfloat>(sum, 0)));
  } else if constexpr (sizeof(Item) == 4) {
    return sum;
  } else
#endif
  {
    using bits = unsigned_of_size<sizeof(Item)>;
    constexpr bits nan = static_cast<bits>(~bits{0}) / 2;
    return std::isnan(sum) ? bit_cast<Item>(bits{nan}) : Item(sum);
  }
}

}  // namespace warpwright::detail::gemm

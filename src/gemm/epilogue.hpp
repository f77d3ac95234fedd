#pragma once

#include <cmath>
#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/float16.hpp>
#include <warpwright/host_device.hpp>

#include "gemm/product.hpp"

namespace warpwright::detail::gemm {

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

/// The last step of every item of C, `alpha * sum + beta * old`, the same in every kernel and on
/// every device.
template <class Sum>
class epilogue {
 public:
  WARPWRIGHT_HOST_DEVICE explicit epilogue(const destination& c)
      : alpha_(static_cast<Sum>(c.alpha)), beta_(static_cast<Sum>(c.beta)) {}

  /// If this is false, C may hold anything beforehand, even NaNs.
  WARPWRIGHT_HOST_DEVICE bool reads_c() const { return beta_ != 0; }

  /// An item's value before it is rounded to C's type. Use the overload with `old` only if
  /// `reads_c()`.
  WARPWRIGHT_HOST_DEVICE Sum operator()(Sum sum) const { return alpha_ * sum; }
  template <class Item>
  WARPWRIGHT_HOST_DEVICE Sum operator()(Sum sum, Item old) const {
    return std::fma(alpha_, sum, beta_ * static_cast<Sum>(old));
  }

  /// Writes `count` items of C, `stride` apart.
  template <class Item, class Count, class Stride>
  WARPWRIGHT_HOST_DEVICE void write(const Sum* sums, Item* items, Count count,
                                    Stride stride) const {
    if (reads_c()) {
      for (int i = 0; i < count; ++i)
        items[i * stride] = to_output<Item>((*this)(sums[i], items[i * stride]));
    } else {
      for (int i = 0; i < count; ++i) items[i * stride] = to_output<Item>((*this)(sums[i]));
    }
  }

 private:
  Sum alpha_;
  Sum beta_;
};

}  // namespace warpwright::detail::gemm

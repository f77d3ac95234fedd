#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/float16.hpp>
#include <warpwright/host_device.hpp>

#include "core/round_to_half.hpp"
#include "gemm/product.hpp"

namespace warpwright::detail::gemm {

/// Rounds a sum into C's type. Every NaN becomes the one with all bits set but the sign, which is
/// what a GPU's f32 instructions give.
template <class Item, class Sum>
WARPWRIGHT_HOST_DEVICE Item to_output(Sum sum) {
#ifdef __CUDA_ARCH__
  constexpr bool on_gpu = true;
#else
  constexpr bool on_gpu = false;
#endif
  if constexpr (sizeof(Item) == 2) {
    return bit_cast<Item>(round_to_half<std::is_same_v<Item, bfloat16>>(sum));
  } else if constexpr (sizeof(Item) == 4 && on_gpu) {
    return sum;
  } else {
    using bits = unsigned_of_size<sizeof(Item)>;
    constexpr bits nan = static_cast<bits>(~bits{0}) / 2;
    return std::isnan(sum) ? bit_cast<Item>(bits{nan}) : Item(sum);
  }
}

/// In place of a bias. It gives the bits of a bias of -0, without the fused multiply-add.
struct no_bias {
  WARPWRIGHT_HOST_DEVICE no_bias operator[](int /*index*/) const { return {}; }
};

/// The last step of every item of C, `alpha * sum + (beta * old + bias)`, the same in every kernel
/// and on every device.
template <class Sum>
class epilogue {
 public:
  WARPWRIGHT_HOST_DEVICE explicit epilogue(const destination& c)
      : alpha_(static_cast<Sum>(c.alpha)), beta_(static_cast<Sum>(c.beta)) {}

  /// If this is false, C may hold anything beforehand, even NaNs.
  WARPWRIGHT_HOST_DEVICE bool reads_c() const { return beta_ != 0; }

  /// An item's value before it is rounded to C's type. Use the overload with `old` only if
  /// `reads_c()`.
  WARPWRIGHT_HOST_DEVICE Sum operator()(Sum sum, Sum bias) const { return add(alpha_, sum, bias); }
  WARPWRIGHT_HOST_DEVICE Sum operator()(Sum sum, no_bias none) const {
    return add(alpha_, sum, none);
  }
  template <class Bias, class Item>
  WARPWRIGHT_HOST_DEVICE Sum operator()(Sum sum, Bias bias, Item old) const {
    return add(alpha_, sum, add(beta_, static_cast<Sum>(old), bias));
  }

  /// Writes `count` items of C, `stride` apart. `biases` is an array like `sums`, or `no_bias`.
  template <class Biases, class Item, class Count, class Stride>
  WARPWRIGHT_HOST_DEVICE void write(const Sum* sums, Biases biases, Item* items, Count count,
                                    Stride stride) const {
    if (reads_c()) {
      for (int i = 0; i < count; ++i)
        items[i * stride] = to_output<Item>((*this)(sums[i], biases[i], items[i * stride]));
    } else {
      for (int i = 0; i < count; ++i)
        items[i * stride] = to_output<Item>((*this)(sums[i], biases[i]));
    }
  }

 private:
  WARPWRIGHT_HOST_DEVICE static Sum add(Sum scale, Sum value, Sum term) {
    return std::fma(scale, value, term);
  }
  WARPWRIGHT_HOST_DEVICE static Sum add(Sum scale, Sum value, no_bias /*none*/) {
    return scale * value;
  }

  Sum alpha_;
  Sum beta_;
};

}  // namespace warpwright::detail::gemm

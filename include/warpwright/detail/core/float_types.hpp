#pragma once

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/core/float_format.hpp>
#include <warpwright/dtype.hpp>

namespace warpwright::detail {

template <class T>
using bits_of = unsigned_of_size<sizeof(T)>;

template <class T>
concept floating = number<T> && is_float(dtype_of<T>);

/// `type` must be a float.
WARPWRIGHT_HOST_DEVICE constexpr float_format format_of(dtype type) {
  switch (type) {
    case dtype::f16: return float16::format();
    case dtype::bf16: return bfloat16::format();
    case dtype::f32: return {8, 23};
    default: return {11, 52};
  }
}

template <floating T>
WARPWRIGHT_HOST_DEVICE constexpr float_format format_of() {
  return format_of(dtype_of<T>);
}

}  // namespace warpwright::detail

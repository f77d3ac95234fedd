#pragma once

#include <warpwright/detail/core/standard.hpp>
#include <warpwright/float16.hpp>
#ifndef __CUDACC_RTC__
#include <array>
#include <bit>
#include <string_view>

#include <warpwright/detail/core/api.hpp>
#include <warpwright/error.hpp>
#endif

// CUDA's 16-bit floats, so that pointers to them make views without a CUDA header here.
struct __half;         // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)

namespace warpwright {

/// The type of an array's items. A `boolean` is one byte, which counts as 1 if it is not zero.
enum class dtype : std::uint8_t {
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  f16,
  bf16,
  f32,
  f64,
  boolean
};

namespace detail {
template <class T, class... Candidates>
concept one_of = (std::is_same_v<const volatile T, const volatile Candidates> || ...);
}

/// A C++ type that has a dtype.
template <class T>
concept number = (std::is_integral_v<T> && sizeof(T) <= 8) ||
                 detail::one_of<T, float, double, float16, bfloat16, __half, __nv_bfloat16>;

namespace detail {
template <number T>
WARPWRIGHT_HOST_DEVICE constexpr dtype find_dtype() {
  if constexpr (one_of<T, bool>) {
    return dtype::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    constexpr int log2_size = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<dtype>((2 * log2_size) + (std::is_signed_v<T> ? 0 : 1));
  } else if constexpr (one_of<T, float16, __half>) {
    return dtype::f16;
  } else if constexpr (one_of<T, bfloat16, __nv_bfloat16>) {
    return dtype::bf16;
  } else {
    return sizeof(T) == 4 ? dtype::f32 : dtype::f64;
  }
}
}  // namespace detail

/// The dtype of `T`.
template <number T>
inline constexpr dtype dtype_of = detail::find_dtype<T>();

/// Bytes per item.
WARPWRIGHT_HOST_DEVICE constexpr std::size_t size_of(dtype type) {
  if (type == dtype::boolean) return 1;
  if (type >= dtype::f16)
    return type <= dtype::bf16 ? 2 : std::size_t{4} << (type == dtype::f64 ? 1 : 0);
  return std::size_t{1} << (static_cast<int>(type) / 2);
}

WARPWRIGHT_HOST_DEVICE constexpr bool is_float(dtype type) {
  return type >= dtype::f16 && type <= dtype::f64;
}

WARPWRIGHT_HOST_DEVICE constexpr bool is_unsigned(dtype type) {
  // A bit for each of u8, u16, u32, u64 and boolean, so that kernels need no branch.
  return (0b1'0000'1010'1010U >> static_cast<unsigned>(type) & 1U) != 0;
}

// NVRTC compiles no host code.
#ifndef __CUDACC_RTC__

/// The dtypes of numbers: all but `boolean`.
inline constexpr std::array all_dtypes{dtype::i8,  dtype::u8,   dtype::i16, dtype::u16,
                                       dtype::i32, dtype::u32,  dtype::i64, dtype::u64,
                                       dtype::f16, dtype::bf16, dtype::f32, dtype::f64};

/// Calls `function.template operator()<T>()` with the C++ type of `type`:
/// `dispatch(type, [&]<class T> { ... })`. For `boolean` that is `std::uint8_t`, since a C++ `bool`
/// cannot hold every byte.
template <class Function>
constexpr decltype(auto) dispatch(dtype type, Function&& function) {
  switch (type) {
    case dtype::i8: return function.template operator()<std::int8_t>();
    case dtype::boolean:
    case dtype::u8: return function.template operator()<std::uint8_t>();
    case dtype::i16: return function.template operator()<std::int16_t>();
    case dtype::u16: return function.template operator()<std::uint16_t>();
    case dtype::i32: return function.template operator()<std::int32_t>();
    case dtype::u32: return function.template operator()<std::uint32_t>();
    case dtype::i64: return function.template operator()<std::int64_t>();
    case dtype::u64: return function.template operator()<std::uint64_t>();
    case dtype::f16: return function.template operator()<float16>();
    case dtype::bf16: return function.template operator()<bfloat16>();
    case dtype::f32: return function.template operator()<float>();
    case dtype::f64: return function.template operator()<double>();
  }
  throw argument_error("dtype", "the value names no dtype");
}

/// "f32" and so on.
WARPWRIGHT_API std::string_view name(dtype type);

#endif

}  // namespace warpwright

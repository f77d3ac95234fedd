#pragma once

#include <concepts>
#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/core/float_types.hpp>
#include <warpwright/dtype.hpp>

namespace warpwright::detail {

/// An output of bools may be given as u8, and the other way round.
constexpr bool stored_alike(dtype a, dtype b) {
  const auto stored = [](dtype type) { return type == dtype::boolean ? dtype::u8 : type; };
  return stored(a) == stored(b);
}

/// An item of `dtype::boolean`, for the kernels that are compiled for each type of item.
struct truth {
  std::uint8_t byte;
};

/// The number that an integer or a bool stands for.
template <std::integral Item>
WARPWRIGHT_HOST_DEVICE Item integer_of(Item item) {
  return item;
}
WARPWRIGHT_HOST_DEVICE inline std::uint8_t integer_of(truth item) {
  return smaller<std::uint8_t>(item.byte, 1);
}

/// As `dispatch`, but a bool is a `truth`.
template <class Function>
void dispatch_items(dtype type, Function&& function) {
  if (type == dtype::boolean) return function.template operator()<truth>();
  dispatch(type, function);
}

}  // namespace warpwright::detail

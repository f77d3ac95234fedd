#pragma once

#include <cstdint>
#include <type_traits>

#include "core/item_bits.hpp"
#include "reduce/ordering.hpp"
#include "scan/call.hpp"

// The built-in scans of integers, minima and maxima as reducers, for both back ends.

namespace warpwright::detail::scan {

/// The result is the low bits of a 64-bit sum, so the state needs no more bits than the result.
template <class Bits, class Result>
struct running_integers {
  using state = std::conditional_t<sizeof(Result) == 8, std::uint64_t, std::uint32_t>;
  static constexpr bool order_free = true;
  dtype type;

  WARPWRIGHT_HOST_DEVICE state identity() const { return 0; }
  WARPWRIGHT_HOST_DEVICE state lift(Bits item) const {
    return sizeof(Bits) == sizeof(Result) ? plain_bits(item, type)
                                          : widen_integer<state>(item, type);
  }
  WARPWRIGHT_HOST_DEVICE state combine(state a, state b) const { return a + b; }
  WARPWRIGHT_HOST_DEVICE Result finish(state sum) const { return static_cast<Result>(sum); }
};

template <class Bits>
struct running_best : reduce::picking_item<reduce::any_ordering<Bits>> {
  static constexpr bool order_free = true;
};

/// Calls `function.template operator()<Item>(reducer)`.
template <class Function>
void with_scanner(const scan_call& call, Function&& function) {
  dispatch(call.input, [&]<class Item>() {
    using bits = bits_of<Item>;
    if (call.operation != op::sum)
      return function.template operator()<bits>(running_best<bits>{{{call.input, call.operation}}});
    dispatch(call.output, [&]<class Result>() {
      if constexpr (!floating<Item> && !floating<Result> && sizeof(Result) >= sizeof(Item)) {
        function.template operator()<bits>(running_integers<bits, bits_of<Result>>{call.input});
      }
    });
  });
}

}  // namespace warpwright::detail::scan

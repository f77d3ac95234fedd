#pragma once

#include <type_traits>

#include <warpwright/host_device.hpp>

namespace warpwright::detail::reduce {

/// Ordinary float addition, in f32 or for f64 items in f64.
template <class Item>
struct plain_sum {
  using total = std::conditional_t<sizeof(Item) == 8, double, float>;
  static constexpr bool commutative = true;

  WARPWRIGHT_HOST_DEVICE total identity() const { return 0; }
  WARPWRIGHT_HOST_DEVICE total lift(Item item) const { return static_cast<total>(item); }
  WARPWRIGHT_HOST_DEVICE total combine(total a, total b) const { return a + b; }
  WARPWRIGHT_HOST_DEVICE total finish(total sum) const { return sum; }
};

}  // namespace warpwright::detail::reduce

#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include <warpwright/scan.hpp>

#include "core/item_bits.hpp"
#include "reduce/ordering.hpp"

// The built-in scans as reducers, for both back ends.

namespace warpwright::detail::scan {

/// Runs in f64, or in f32 if neither the items nor the results need more.
template <class Item, class Result>
struct running_floats {
  using state = std::conditional_t<sizeof(Item) == 2 && sizeof(Result) <= 4, float, double>;

  WARPWRIGHT_HOST_DEVICE state identity() const { return 0; }
  WARPWRIGHT_HOST_DEVICE state lift(Item item) const { return static_cast<state>(item); }
  WARPWRIGHT_HOST_DEVICE state combine(state a, state b) const { return a + b; }

  // Processors differ in the sign and the payload that an addition gives a NaN. A GPU replaces each
  // NaN as it writes the result. On the CPU that would keep loops from vectorising, so `mend`
  // replaces the NaNs afterwards.

  WARPWRIGHT_HOST_DEVICE Result finish(state sum) const {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Result) == 2) {
      // The conversion makes every NaN 0x7fff, which as a signed integer exceeds any other result.
      const auto high = static_cast<int>(pack_halves<std::is_same_v<Result, bfloat16>>(0, sum));
      constexpr auto quiet = static_cast<int>(format_of<Result>().nan() << 16);
      return bit_cast<Result>(static_cast<std::uint16_t>(smaller(high, quiet) >> 16));
    } else {
      return isnan(finish_finite(sum)) ? nan() : finish_finite(sum);
    }
#else
    return finish_finite(sum);
#endif
  }

  WARPWRIGHT_HOST_DEVICE bool is_finite(state sum) const { return std::isfinite(sum); }
  WARPWRIGHT_HOST_DEVICE Result finish_finite(state sum) const {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Result) == 2) {
      return bit_cast<Result>(
          static_cast<std::uint16_t>(pack_halves<std::is_same_v<Result, bfloat16>>(sum, 0)));
    } else
#endif
    {
      return static_cast<Result>(sum);
    }
  }

  /// `last` is the sum after these results. While it is finite, none of them is a NaN.
  void mend(state last, Result* results, std::int64_t count, std::int64_t stride) const {
    if (is_finite(last)) return;
    for (std::int64_t i = 0; i < count; ++i) {
      if (std::isnan(static_cast<double>(results[i * stride]))) results[i * stride] = nan();
    }
  }

 private:
  WARPWRIGHT_HOST_DEVICE static Result nan() {
    return bit_cast<Result>(static_cast<bits_of<Result>>(format_of<Result>().nan()));
  }
};

/// The result is the low bits of a 64-bit sum, so the state needs no more bits than the result.
template <class Bits, class Result>
struct running_integers {
  using state = std::conditional_t<sizeof(Result) == 8, std::uint64_t, std::uint32_t>;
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
using running_best = reduce::picking_item<reduce::any_ordering<Bits>>;

/// A built-in scan whose arguments have been checked.
struct scan_call {
  context ctx;
  scan_task task;
  op operation;
  dtype input;
  dtype output;
};

/// Calls `function.template operator()<Item>(reducer)`.
template <class Function>
void with_scanner(const scan_call& call, Function&& function) {
  dispatch(call.input, [&]<class Item>() {
    using bits = bits_of<Item>;
    if (call.operation != op::sum)
      return function.template operator()<bits>(running_best<bits>{{call.input, call.operation}});
    dispatch(call.output, [&]<class Result>() {
      constexpr bool wider = sizeof(Result) > sizeof(Item);
      if constexpr (floating<Item> && floating<Result> && (wider || std::is_same_v<Item, Result>)) {
        function.template operator()<Item>(running_floats<Item, Result>{});
      } else if constexpr (!floating<Item> && !floating<Result> && sizeof(Result) >= sizeof(Item)) {
        function.template operator()<bits>(running_integers<bits, bits_of<Result>>{call.input});
      }
    });
  });
}

namespace cpu {
void run_scan(const scan_call& call);
}

namespace gpu {
void run_scan(const scan_call& call);
}

}  // namespace warpwright::detail::scan

#pragma once

#include <type_traits>

#include <warpwright/scan.hpp>

#include "core/number_traits.hpp"

namespace warpwright::detail::scan {

/// A built-in scan whose arguments have been checked.
struct scan_call {
  context ctx;
  scan_task task;
  op operation;
  dtype input;
  dtype output;

  /// Such a scan is correctly rounded. The others are reducers.
  bool sums_floats() const { return operation == op::sum && is_float(input); }
};

/// For a sum of floats, calls `function.template operator()<Item, Result>()`.
template <class Function>
void with_float_types(const scan_call& call, Function&& function) {
  dispatch(call.input, [&]<class Item>() {
    dispatch(call.output, [&]<class Result>() {
      if constexpr (floating<Item> && floating<Result> &&
                    (sizeof(Result) > sizeof(Item) || std::is_same_v<Item, Result>))
        function.template operator()<Item, Result>();
    });
  });
}

namespace cpu {
void scan_float_sums(const scan_call& call);
void scan_with_reducer(const scan_call& call);
}  // namespace cpu

namespace gpu {
void scan_float_sums(const scan_call& call);
void scan_with_reducer(const scan_call& call);
}  // namespace gpu

}  // namespace warpwright::detail::scan

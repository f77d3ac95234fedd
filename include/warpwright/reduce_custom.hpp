#pragma once

#include <type_traits>

#include <warpwright/array.hpp>
#include <warpwright/context.hpp>
#include <warpwright/detail/core/checks.hpp>
#include <warpwright/detail/core/trace.hpp>
#include <warpwright/detail/reduce/host.hpp>
#include <warpwright/error.hpp>
#include <warpwright/reduce_options.hpp>
#include <warpwright/reducer.hpp>

namespace warpwright {

namespace detail::reduce {
template <class Item, class Result>
sequence checked_items(const context& ctx, const typed_view<Item>& input,
                       const typed_view<Result>& output, const reduce_options& options) {
  check_reduction(ctx, "reduce", operand_of(input), operand_of(output), 1, options);
  if (uses_tensor_cores(options.strategy))
    throw argument_error("reduce", "tensor cores cannot run a reducer");
  if (options.where || options.skip_nan)
    throw argument_error("reduce", "where and skip_nan are for the built-in operations");
  trace_route(ctx, "reduce", {"custom"});
  return in_row_major_order(operand_of(input));
}
}  // namespace detail::reduce

/// Reduces `input`, in row-major order, with a user's reducer on CPU threads. In a `.cu` file,
/// `<warpwright/cuda/reduce.cuh>` makes the same call run on GPUs too.
template <class Item, class Reducer>
  requires reducer<Reducer, std::remove_const_t<Item>>
void reduce(const context& ctx, const typed_view<Item>& input,
            const typed_view<result_of<Reducer>>& output, const Reducer& custom,
            const reduce_options& options = {}) {
  detail::check_on_cpu(ctx, "reduce", "reduce.cuh");
  const detail::profiler_range range("reduce");
  const detail::sequence items = detail::reduce::checked_items(ctx, input, output, options);
  detail::reduce::host_reduce<std::remove_const_t<Item>>(ctx, "reduce", items, output.data, custom);
}

}  // namespace warpwright

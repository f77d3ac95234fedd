#pragma once

#include <type_traits>

#include <warpwright/detail/reduce/launch.cuh>
#include <warpwright/reduce.hpp>
#include <warpwright/reduce_custom.hpp>

// Its own namespace gives this overload its own symbol, so one program can use a reducer from both
// `.cu` and `.cpp` files. The extra constraint makes it the better match where both are declared.
namespace warpwright::inline with_cuda {

/// Reduces `input`, in row-major order, with a user's reducer on a GPU or on CPU threads. The
/// reducer is copied to the GPU, and its functions are marked `WARPWRIGHT_HOST_DEVICE`.
template <class Item, class Reducer>
  requires reducer<Reducer, std::remove_const_t<Item>> && std::is_trivially_copyable_v<Reducer>
void reduce(const context& ctx, const typed_view<Item>& input,
            const typed_view<result_of<Reducer>>& output, const Reducer& custom,
            const reduce_options& options = {}) {
  using item = std::remove_const_t<Item>;
  const detail::profiler_range range("reduce");
  const detail::sequence items = detail::reduce::checked_items(ctx, input, output, options);
  if (ctx.kind() == device_kind::cpu) {
    detail::reduce::host_reduce<item>(ctx, "reduce", items, output.data, custom);
  } else {
    detail::reduce::device_reduce(ctx, "reduce",
                                  detail::reduce::make_source<item>(items, /*realign=*/false),
                                  output.data, custom, options);
  }
}

}  // namespace warpwright::inline with_cuda

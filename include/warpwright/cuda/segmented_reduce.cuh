#pragma once

#include <type_traits>

#include <warpwright/cuda/grid/segmented_reduce.cuh>
#include <warpwright/segmented_reduce.hpp>

// The namespace and the extra constraint are for the reasons given in reduce.cuh.
namespace warpwright::inline with_cuda {

/// Reduces each segment of `input` with a user's reducer, on a GPU or on CPU threads.
template <class Item, class Reducer>
  requires reducer<Reducer, std::remove_const_t<Item>> && std::is_trivially_copyable_v<Reducer>
void segmented_reduce(const context& ctx, const typed_view<Item>& input, const segments& cut,
                      const typed_view<result_of<Reducer>>& output, const Reducer& custom) {
  using item = std::remove_const_t<Item>;
  const detail::slice_grid grid = detail::checked_slices(
      ctx, "segmented_reduce", detail::operand_of(input), cut, detail::operand_of(output));
  if (ctx.kind() == device_kind::cpu)
    return detail::host_segmented_reduce<item>(ctx, grid, output.data, custom);
  if (grid.results() == 0) return;
  const detail::segmented_launch<item, Reducer> launch(ctx, "segmented_reduce", grid);
  if (!launch.measuring())
    launch.run(custom, custom, detail::storing_result<Reducer>{custom, output.data});
}

}  // namespace warpwright::inline with_cuda

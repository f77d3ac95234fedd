#pragma once

#include <type_traits>

#include <warpwright/detail/segmented/launch.cuh>
#include <warpwright/segmented_reduce.hpp>

// The namespace and the extra constraint are for the reasons given in reduce.cuh.
namespace warpwright::inline with_cuda {

/// Reduces each segment of `input` with a user's reducer, on a GPU or on CPU threads.
template <class Item, class Reducer>
  requires reducer<Reducer, std::remove_const_t<Item>> && std::is_trivially_copyable_v<Reducer>
void segmented_reduce(const context& ctx, const typed_view<Item>& input, const segments& cut,
                      const typed_view<result_of<Reducer>>& output, const Reducer& custom) {
  using item = std::remove_const_t<Item>;
  const detail::profiler_range range("segmented_reduce");
  const detail::segmented::slice_grid grid = detail::segmented::checked_slices(
      ctx, "segmented_reduce", detail::operand_of(input), cut, detail::operand_of(output));
  if (ctx.kind() == device_kind::cpu)
    return detail::segmented::host_segmented_reduce<item>(ctx, grid, output.data, custom);
  if (grid.results() == 0) return;
  detail::segmented::segmented_launch<item, Reducer>(ctx, grid).run(custom, output.data);
}

}  // namespace warpwright::inline with_cuda

#pragma once

#include <limits>

#include <warpwright/detail/core/check_offsets.cuh>
#include <warpwright/detail/core/grid_size.cuh>
#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/trace.hpp>
#include <warpwright/detail/scan/kernel.cuh>
#include <warpwright/detail/scan/narrow_scan.cuh>
#include <warpwright/detail/scan/route.cuh>

namespace warpwright::detail::scan {

/// A grid's size, which only a broadcast input can make too large.
inline int checked_blocks(std::int64_t blocks) {
  if (blocks > std::numeric_limits<int>::max())
    throw argument_error("scan", "input is too large for one launch");
  return static_cast<int>(blocks);
}

template <class Item, class Reducer>
void scan_in_tiles(const context& ctx, const scan_task& task, const route& chosen,
                   const Reducer& reducer) {
  using arguments_type = scan_arguments<Item, Reducer>;
  const int tiles =
      checked_blocks(divide_up<std::int64_t>(task.input.count, arguments_type::tile_items));
  arguments_type arguments{look_back<state_of<Reducer>>(tiles),
                           nullptr,
                           nullptr,
                           prefetch_bytes(ctx) / std::int64_t{sizeof(Item)},
                           reducer,
                           task};
  scratch_request request = arguments.tiles.scratch();
  if (task.offsets)
    request.bytes = sizeof(scan_window) + ((std::size_t{1} + tiles) * sizeof(std::int64_t));
  const scratch_lease scratch(ctx, "scan", request);
  if (scratch.measuring()) return;
  arguments.tiles.use(scratch);

  if (task.offsets) {
    auto* window = scratch.data<scan_window>();
    auto* first_offsets = scratch.data<std::int64_t>(sizeof(scan_window));
    arguments.window = window;
    arguments.first_offsets = first_offsets;
    constexpr int threads = 64;  // Threads wait on chains of loads; small blocks spread them out.
    launch("scan", find_first_offsets<arguments_type::tile_items>,
           {.blocks = (tiles / threads) + 1, .threads = threads}, ctx.stream(), task.offsets,
           static_cast<unsigned>(tiles), window, first_offsets);
    if (chosen.checks_first) check_offsets(ctx, "scan", task.offsets, &window->bad);
  }
  const launch_shape shape{
      .blocks = tiles, .threads = scan_threads, .shared_bytes = arguments.shared_bytes()};
  const auto kernel =
      task.offsets ? scan_kernel<Item, Reducer, true> : scan_kernel<Item, Reducer, false>;
  using state = state_of<Reducer>;
  constexpr std::size_t static_bytes = sizeof(block_storage<carried<state>, scan_threads>) +
                                       sizeof(typename look_back<state>::shared_memory) +
                                       line_bytes;
  allow_shared_bytes(kernel, ctx.device(), shape.shared_bytes, static_bytes);
  launch("scan", kernel, shape, ctx.stream(), arguments);
}

template <class Item, class Reducer>
void scan_down_columns(const context& ctx, const scan_task& task, const route& chosen,
                       const Reducer& reducer) {
  const column_shape& shape = task.by_columns;
  const std::int64_t all_columns = shape.matrices * shape.columns;
  const std::int64_t pieces = chosen.pieces;
  auto kernel = column_scan_kernel<Item, Reducer>;
  int threads = column_scan_threads;
  auto warps = divide_up<std::int64_t>(all_columns * pieces, warp_width);
  if constexpr (has_narrow_scan<Item, Reducer>) {
    if (chosen.kernel == kernel_kind::narrow_columns) {
      kernel = narrow_scan_kernel<Item, Reducer>;
      threads = narrow_scan_threads;
      warps = divide_up(shape.matrices * pieces, warp_width / shape.columns);
    }
  }
  const launch_shape grid{
      .blocks = checked_blocks(divide_up<std::int64_t>(warps, threads / warp_width)),
      .threads = threads};

  using state = state_of<Reducer>;
  const auto groups = divide_up<std::int64_t>(pieces, group_partials);
  const std::int64_t partials = pieces > 1 ? all_columns * pieces : 0;
  const scratch_lease scratch(
      ctx, "scan", {.bytes = (partials + (groups > 1 ? all_columns * groups : 0)) * sizeof(state)});
  if (scratch.measuring()) return;
  const column_scan_arguments<Reducer> arguments{
      task.input.data,
      task.output_data<result_of<Reducer>>(),
      shape,
      divisor(shape.columns),
      divisor(pieces),
      chosen.piece_rows,
      scratch.data<state>(),
      groups > 1 ? scratch.data<state>() + partials : nullptr,
      reducer,
      task.exclusive};
  const auto scan_partials = [&](state* values, std::int64_t count, state* totals) {
    const auto in_group = static_cast<int>(smaller<std::int64_t>(count, group_partials));
    launch(
        "scan", partial_scan_kernel<Reducer>,
        {.blocks = static_cast<int>(all_columns * divide_up<std::int64_t>(count, group_partials)),
         .threads = round_up(divide_up(in_group, thread_partials), warp_width)},
        ctx.stream(), arguments, values, static_cast<int>(count), totals);
  };
  if (pieces > 1) {
    launch("scan", kernel, grid, ctx.stream(), arguments, true);
    scan_partials(arguments.partials, pieces, arguments.groups);
    if (groups > 1) scan_partials(arguments.groups, groups, nullptr);
  }
  launch("scan", kernel, grid, ctx.stream(), arguments, false);
}

/// Puts a scan on the context's stream.
template <class Item, class Reducer>
void device_scan(const context& ctx, const scan_task& task, const Reducer& reducer) {
  if (task.input.count == 0) return;
  const device_scope scope(ctx.device());
  const route chosen = choose_route<Item, Reducer>(task);
  trace_route(ctx, task.title(),
              {step_if(chosen.checks_first, "check_offsets"),
               step_if(chosen.pieces > 1, "piece_totals"), name_of(chosen.kernel)});
  if (chosen.pieces > 0) return scan_down_columns<Item>(ctx, task, chosen, reducer);
  scan_in_tiles<Item>(ctx, task, chosen, reducer);
}

}  // namespace warpwright::detail::scan

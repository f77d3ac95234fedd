#pragma once

#include <limits>

#include <warpwright/detail/core/check_offsets.cuh>
#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/trace.hpp>
#include <warpwright/detail/scan/kernel.cuh>
#include <warpwright/detail/scan/route.cuh>

namespace warpwright::detail::scan {

/// A grid's size, which only a broadcast input can make too large.
inline int checked_blocks(std::int64_t blocks) {
  if (blocks > std::numeric_limits<int>::max())
    throw argument_error("scan", "input is too large for one launch");
  return static_cast<int>(blocks);
}

template <class Tile, class Kernels>
void launch_tiles(const context& ctx, const Kernels& kernels, const launch_shape& shape,
                  const typename Tile::plan& plan, void* notes) {
  const auto kernel = Kernels::template for_tiles<Tile>();
  constexpr std::size_t own_bytes = 3072;  // What a kernel may add to its tile's static memory.
  allow_shared_bytes(kernel, ctx.device(), shape.shared_bytes,
                     sizeof(typename Tile::shared_memory) + own_bytes);
  launch("scan", kernel, shape, ctx.stream(), plan, kernels.argument(notes));
}

template <class Rows, bool ByOffsets, class Kernels>
void scan_in_tiles(const context& ctx, const scan_task& task, const route& chosen,
                   const Kernels& kernels) {
  using tile = line_tile<Rows, typename Kernels::state, ByOffsets>;
  const int tile_items = chosen.threads * Rows::row_items;
  const int tiles = checked_blocks(divide_up<std::int64_t>(task.input.count, tile_items));
  const std::int64_t ahead = prefetch_bytes(ctx) / std::int64_t{sizeof(typename Rows::item)};
  typename tile::plan plan{look_back<typename Kernels::state>(tiles), nullptr, nullptr, ahead,
                           static_cast<unsigned>(ahead / tile_items), task};
  scratch_request request = plan.tree.scratch();
  if constexpr (ByOffsets)
    request.bytes = sizeof(scan_window) + ((std::size_t{1} + tiles) * sizeof(std::int64_t));
  const std::size_t notes = reserve(request.bytes, plan.tree.nodes() * Kernels::note_bytes);
  const scratch_lease scratch(ctx, "scan", request);
  if (scratch.measuring()) return;
  plan.tree.use(scratch);

  if constexpr (ByOffsets) {
    auto* first_offsets = scratch.data<std::int64_t>(sizeof(scan_window));
    plan.window = scratch.data<scan_window>();
    plan.first_offsets = first_offsets;
    constexpr int threads = 256;
    launch("scan", find_first_offsets<threads>,
           {.blocks = (tiles / (threads / warp_width)) + 1, .threads = threads}, ctx.stream(), task,
           static_cast<unsigned>(tiles), tile_items, plan.window, first_offsets);
  }
  if (chosen.checks_first) check_offsets(ctx, "scan", task.offsets.table, &plan.window->bad);
  launch_tiles<tile>(ctx, kernels,
                     {.blocks = tiles,
                      .threads = chosen.threads,
                      .shared_bytes = tile::dynamic_bytes(chosen.threads),
                      .dependent = ByOffsets},
                     plan, scratch.data<std::byte>(notes));
  if (chosen.checks_last)
    check_offsets(ctx, "scan", task.offsets.table, &plan.window->bad, &plan.window->crowded);
}

template <class Kernels>
void scan_in_column_tiles(const context& ctx, const scan_task& task, const route& chosen,
                          const Kernels& kernels) {
  using rows = typename Kernels::rows;
  using tile = column_tile<rows, typename Kernels::state>;
  const column_shape& shape = task.by_columns;
  const column_tiling& tiling = chosen.tiling;
  const auto strips = divide_up<std::int64_t>(shape.count, tiling.columns);
  const auto tiles = divide_up<std::int64_t>(shape.rows, tiling.pieces * rows::row_items);
  const int blocks = checked_blocks(strips * tiles);
  typename tile::plan plan{
      tile_tree<typename Kernels::state>(tiles, tiling.radix_bits, shape.count, blocks), tiling,
      static_cast<unsigned>(strips),
      static_cast<unsigned>(prefetch_bytes(ctx) / (sizeof(typename rows::item) * rows::row_items *
                                                   tiling.columns * tiling.pieces)),
      task};
  scratch_request request = plan.tree.scratch();
  request.bytes = plan.tree.nodes() * Kernels::note_bytes;
  const scratch_lease scratch(ctx, "scan", request);
  if (scratch.measuring()) return;
  plan.tree.use(scratch);
  const auto staged_bytes = std::size_t{rows::row_bytes} * tiling.columns * tiling.pieces;
  launch_tiles<tile>(ctx, kernels,
                     {.blocks = blocks, .threads = chosen.threads, .shared_bytes = staged_bytes},
                     plan, scratch.data<std::byte>());
}

/// Puts a scan on the context's stream. `reducer_kernels` describes `Kernels`.
template <class Kernels>
void launch_scan(const context& ctx, const scan_task& task, const Kernels& kernels) {
  using rows = typename Kernels::rows;
  if (task.input.count == 0) return;
  const device_scope scope(ctx.device());
  const route chosen = choose_route<Kernels>(task, max_shared_bytes(ctx.device()));
  trace_route(ctx, task.title(),
              {step_if(chosen.checks_first, "check_offsets"), name_of(chosen.kernel),
               step_if(chosen.checks_last, "check_crowded_offsets")});
  switch (chosen.kernel) {
    case kernel_kind::tiles:
      return (chosen.has_short_rows
                  ? scan_in_tiles<typename Kernels::short_rows, false, Kernels>
                  : scan_in_tiles<rows, false, Kernels>)(ctx, task, chosen, kernels);
    case kernel_kind::tiles_by_offsets:
      return scan_in_tiles<rows, true>(ctx, task, chosen, kernels);
    case kernel_kind::column_tiles: return scan_in_column_tiles(ctx, task, chosen, kernels);
    case kernel_kind::columns: break;
  }
  const int blocks = checked_blocks(divide_up<std::int64_t>(task.by_columns.count, chosen.threads));
  if (scratch_lease(ctx, "scan", {}).measuring()) return;
  launch("scan", Kernels::for_column_walks(), {.blocks = blocks, .threads = chosen.threads},
         ctx.stream(), task, kernels.argument(nullptr));
}

template <class Item, class Reducer>
void device_scan(const context& ctx, const scan_task& task, const Reducer& reducer) {
  launch_scan(ctx, task, reducer_kernels<Item, Reducer>{reducer});
}

}  // namespace warpwright::detail::scan

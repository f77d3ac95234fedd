#pragma once

#include <cstdint>

#include <warpwright/detail/segmented/merge_pieces.cuh>
#include <warpwright/detail/segmented/short_segments.cuh>

namespace warpwright::detail::segmented {

/// A warp takes a piece of a long slice. For columns, the warp's lanes cover a tile of neighbouring
/// columns, as many rows deep as fit. `Columns` is 0 for contiguous slices.
template <class Item, int Columns, class Reducer, class Emit>
__global__ void __launch_bounds__(segment_tuning::threads,
                                  (segment_tuning::long_blocks<state_of<Reducer>, Columns>))
    long_slices_kernel(const __grid_constant__ segment_arguments<Reducer, Emit> arguments) {
  wait_for_prior_grid();
  constexpr int width = larger(Columns, 1);
  using row = state_row<state_of<Reducer>, width>;
  const slice_grid& grid = arguments.grid;
  const segment_plan& plan = arguments.plan;
  const Reducer& reducer = arguments.reducer;
  const row_combiner<Reducer> combine{reducer};
  row identity;
#pragma unroll
  for (auto& state : identity.of) state = reducer.identity();

  const int spacing = Columns == 0 ? 1 : plan.tile_lanes;
  const team lanes{lane_index() / spacing, warp_width / spacing};
  const std::int64_t all_pieces =
      grid.offsets ? plan.listed_pieces() : grid.segments * plan.pieces.value;
  for (std::int64_t task = grid_warp(); task < all_pieces * plan.tiles.value;
       task += grid_warps()) {
    const std::int64_t entry = Columns == 0 ? task : plan.tiles.quotient(task);
    const std::int64_t tile = Columns == 0 ? 0 : task - (entry * plan.tiles.value);
    const std::int64_t by_place = plan.pieces.quotient(entry);
    const auto [segment, piece] =
        grid.offsets ? plan.list[entry]
                     : listed_piece{by_place, entry - (by_place * plan.pieces.value)};
    const slice rows = grid[segment];
    const std::int64_t first_row = piece * plan.piece_rows.value;
    const auto count = static_cast<int>(smaller(plan.piece_rows.value, rows.count - first_row));

    const std::int64_t row_lane = (tile * spacing) + (lane_index() % spacing);
    const std::int64_t column = row_lane * width;
    const bool active = lanes.member < lanes.size && column < grid.columns;
    const auto columns = static_cast<int>(smaller<std::int64_t>(width, grid.columns - column));
    row share;
    if constexpr (Columns == 0) {
      share.of[0] =
          fold_slice<Item>(reducer, grid, rows.offset + first_row, count, first_row, lanes);
    } else {
      const Item* items = static_cast<const Item*>(grid.data) + rows.offset +
                          (first_row * grid.row_stride) + (column * grid.column_stride);
      share = fold_rows<Columns, true>(reducer, grid, items,
                                       share_of<Reducer>(active ? count : 0, lanes), first_row,
                                       columns, plan.packed_long);
    }
    row total = team_reduce<Columns == 0>(share, combine, lanes, spacing);

    if (count < rows.count) {
      const std::int64_t slot = plan.first_slot(grid, segment);
      const meeting_place<row> place{
          static_cast<row*>(plan.partials) + (slot * plan.row_lanes.value) + row_lane,
          plan.row_lanes.value, plan.tickets + (slot * plan.tiles.value) + tile, plan.tiles.value};
      if (!merge_pieces<Columns == 0>(total, identity, combine, piece, plan.pieces_of(rows.count),
                                      place, lanes, spacing, active))
        continue;
    }
    emit_columns(arguments.emit, total, (segment * grid.columns) + column,
                 active && lanes.member == 0 ? columns : 0, rows.count);
  }
}

}  // namespace warpwright::detail::segmented

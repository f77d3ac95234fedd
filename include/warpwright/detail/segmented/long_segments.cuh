#pragma once

#include <cstdint>

#include <warpwright/detail/core/last_arrival.cuh>
#include <warpwright/detail/segmented/short_segments.cuh>

namespace warpwright::detail::segmented {

/// Where the pieces of one slice, or of one tile of its columns, meet.
template <class Row>
struct meeting_place {
  Row* partials;  ///< This lane's, for piece 0.
  std::int64_t partial_stride;
  unsigned* tickets;
  std::int64_t ticket_stride;
};

/// Merges the pieces' totals in order, through a tree in which the last child to arrive at a node
/// merges that node. No warp waits, and the grouping is fixed. Returns true in the warp that ends
/// with the slice's total, which member 0 of each team holds.
template <bool WholeWarp, class Row, class Combine>
__device__ bool merge_pieces(Row& total, const Row& identity, Combine combine, std::int64_t piece,
                             std::int64_t pieces, const meeting_place<Row>& place, team lanes,
                             int spacing, bool active) {
  // A member loads a few children at a time, so narrow teams get a narrower tree.
  constexpr int radix_bits = WholeWarp ? 5 : 4;
  constexpr int batch = WholeWarp || sizeof(Row) > 32 ? 1 : 4;
#pragma unroll 1
  for (int shift = 0; (pieces - 1) >> shift > 0; shift += radix_bits) {
    const std::int64_t first = piece >> (shift + radix_bits) << (shift + radix_bits);
    const auto children = static_cast<int>(
        smaller<std::int64_t>(1 << radix_bits, ((pieces - 1 - first) >> shift) + 1));
    if (children == 1) continue;
    if (active && lanes.member == 0) place.partials[piece * place.partial_stride] = total;
    // A node uses the ticket of its second child, which is the second child of no other node.
    unsigned* ticket = place.tickets + ((first + (std::int64_t{1} << shift)) * place.ticket_stride);
    if (!warp_arrives_last(ticket, children)) return false;

    const int share = divide_up(children, lanes.size);
    total = identity;
    const int end = active ? smaller((lanes.member + 1) * share, children) : 0;
#pragma unroll 1
    for (int done = 0; done < share; done += batch) {
      Row loaded[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        const int child = (lanes.member * share) + done + i;
        loaded[i] =
            child < end
                ? place.partials[(first + (std::int64_t{child} << shift)) * place.partial_stride]
                : identity;
      }
#pragma unroll
      for (const Row& partial : loaded) total = combine(total, partial);
    }
    total = team_reduce<WholeWarp>(total, combine, lanes, spacing);
    piece = first;
  }
  return true;
}

/// A warp takes a piece of a long slice. For columns, the warp's lanes cover a tile of neighbouring
/// columns, as many rows deep as fit. `Columns` is 0 for contiguous slices. Lanes fold their shares
/// with `LaneReducer`, the reducer for short slices, and `Reducer` then adopts their states.
template <class Item, int Columns, class LaneReducer, class Reducer, class Emit>
__global__ void __launch_bounds__(segment_tuning::threads,
                                  (segment_tuning::long_blocks<state_of<Reducer>, Columns>))
    long_slices_kernel(const __grid_constant__ segment_arguments<Reducer, Emit> arguments,
                       const LaneReducer lane_reducer) {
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
    state_row<state_of<LaneReducer>, width> share;
    if constexpr (Columns == 0) {
      share.of[0] =
          fold_slice<Item>(lane_reducer, grid, rows.offset + first_row, count, first_row, lanes,
                           any_near_an_end<Item>(grid, rows.offset + first_row, count));
    } else {
      const Item* items = static_cast<const Item*>(grid.data) + rows.offset +
                          (first_row * grid.row_stride) + (column * grid.column_stride);
      share = fold_rows<Columns, true>(lane_reducer, grid, items,
                                       share_of<Reducer>(active ? count : 0, lanes), first_row,
                                       columns, plan.packed_long);
    }
    row total =
        team_reduce<Columns == 0>(adopted<LaneReducer>(reducer, share), combine, lanes, spacing);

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

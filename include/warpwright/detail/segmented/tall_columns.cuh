#pragma once

#include <cstdint>

#include <warpwright/detail/core/block_storage.cuh>
#include <warpwright/detail/segmented/short_segments.cuh>
#include <warpwright/detail/segmented/tall_plan.cuh>

// The columns of tall matrices, whose many pieces would make a deep tree for `long_slices_kernel`.
// Here a whole block takes a piece, and a second kernel merges each column's pieces in one step.

namespace warpwright::detail::segmented {

/// As `team_reduce`, for teams that span the block. The whole block calls it, once.
template <class T, class Combine>
__device__ T block_team_reduce(T value, Combine combine, team lanes, int spacing) {
  __shared__ block_storage<T, segment_tuning::threads * warp_width> handed_over;
  const auto thread = static_cast<int>(threadIdx.x);
#pragma unroll 1
  for (int distance = 1; distance < lanes.size; distance *= 2) {
    const int role = lanes.member & ((2 * distance) - 1);
    if (role == distance) handed_over[thread] = value;
    __syncthreads();  // This level's values are stored, each in a place that no other level uses.
    if (role == 0 && lanes.member + distance < lanes.size)
      value = combine(value, handed_over[thread + (distance * spacing)]);
  }
  return value;
}

/// A block folds one tile of the columns of one piece, and stores a partial result for each.
template <class Item, int Columns, class Reducer>
__global__ void __launch_bounds__(segment_tuning::threads,
                                  (segment_tuning::long_blocks<state_of<Reducer>, Columns>))
    tall_pieces_kernel(const __grid_constant__ tall_plan tall, void* partials,
                       const Reducer reducer) {
  wait_for_prior_grid();
  const slice_grid& grid = tall.grid;
  const auto thread = static_cast<int>(threadIdx.x);
  const team lanes{thread / tall.tile_lanes, segment_tuning::threads / tall.tile_lanes};
  const std::int64_t slot = tall.tiles.quotient(blockIdx.x);
  const std::int64_t segment = tall.pieces.quotient(slot);
  const std::int64_t first_row = (slot - (segment * tall.pieces.value)) * tall.piece_rows;
  const std::int64_t row_lane =
      ((blockIdx.x - (slot * tall.tiles.value)) * tall.tile_lanes) + (thread % tall.tile_lanes);
  const bool active = lanes.member < lanes.size && row_lane < tall.row_lanes;
  const auto count = static_cast<int>(smaller(tall.piece_rows, grid.rows - first_row));

  const std::int64_t column = row_lane * Columns;
  const Item* items = static_cast<const Item*>(grid.data) + (segment * grid.segment_stride) +
                      (first_row * grid.row_stride) + (column * grid.column_stride);
  const auto share = fold_rows<Columns, true>(
      reducer, grid, items, share_of<Reducer>(active ? count : 0, lanes), first_row,
      static_cast<int>(smaller<std::int64_t>(Columns, grid.columns - column)), tall.packed);
  const auto total =
      block_team_reduce(share, row_combiner<Reducer>{reducer}, lanes, tall.tile_lanes);
  using row = state_row<state_of<Reducer>, Columns>;
  if (active && lanes.member == 0)
    static_cast<row*>(partials)[(slot * tall.row_lanes) + row_lane] = total;
}

/// A team merges a column's partial results in order, and writes its result.
template <class Reducer, class Emit>
__global__ void __launch_bounds__(segment_tuning::threads)
    tall_merge_kernel(const __grid_constant__ segment_arguments<Reducer, Emit> arguments,
                      const __grid_constant__ tall_plan tall) {
  using state = state_of<Reducer>;
  const auto& [grid, plan, reducer, emit] = arguments;
  const auto thread = static_cast<int>(threadIdx.x);
  const team lanes{thread / tall.merge_lanes, segment_tuning::threads / tall.merge_lanes};
  const std::int64_t segment = tall.merge_tiles.quotient(blockIdx.x);
  const std::int64_t column =
      ((blockIdx.x - (segment * tall.merge_tiles.value)) * tall.merge_lanes) +
      (thread % tall.merge_lanes);
  const state* partials = static_cast<const state*>(plan.partials) +
                          (segment * tall.partials * tall.partial_stride) + column;
  const auto share = divide_up<std::int64_t>(tall.partials, lanes.size);
  const std::int64_t end =
      column < grid.columns ? smaller((lanes.member + 1) * share, tall.partials) : 0;
  wait_for_prior_grid();

  constexpr int batch = sizeof(state) <= 24 ? 2 * merge_share : merge_share;  // Loads in flight.
  state total = reducer.identity();
#pragma unroll 1
  for (std::int64_t piece = lanes.member * share; piece < end; piece += batch) {
    state loaded[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i)
      loaded[i] =
          piece + i < end ? partials[(piece + i) * tall.partial_stride] : reducer.identity();
#pragma unroll
    for (const state& partial : loaded) total = reducer.combine(total, partial);
  }
  total = block_team_reduce(total, combiner(reducer), lanes, tall.merge_lanes);
  if (lanes.member == 0 && column < grid.columns)
    emit(total, (segment * grid.columns) + column, grid.rows);
}

}  // namespace warpwright::detail::segmented

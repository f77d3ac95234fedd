#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <warpwright/detail/segmented/plan.cuh>

namespace warpwright::detail::segmented {

/// How the kernels of `tall_columns.cuh` share out a `slice_grid`.
struct tall_plan {
  slice_grid grid;
  bool packed;
  std::int64_t row_lanes;
  /// A block's threads cover this many of the `row_lanes` side by side, as many rows deep as fit.
  int tile_lanes;
  divisor tiles;
  std::int64_t piece_rows;
  /// In each segment.
  divisor pieces;

  /// The number of partial results for each column, and the stride between them, in states.
  std::int64_t partials;
  std::int64_t partial_stride;
  int merge_lanes;
  divisor merge_tiles;

  explicit operator bool() const { return partials > 0; }
};

/// Every thread's states must fit in static shared memory.
template <class Item, class State>
inline constexpr bool has_tall_kernels = sizeof(State) * long_columns<Item, State> <= 128;

/// The partial results that a merging thread takes, where a block has threads enough.
inline constexpr int merge_share = 4;

/// Chooses a tile width, from half of `widest` up to `widest`, that leaves few threads idle. A row
/// that is only a little wider than `widest` stays whole.
inline int choose_block_lanes(std::int64_t row_lanes, int widest) {
  if (2 * row_lanes <= 3 * widest) return static_cast<int>(row_lanes);
  const auto tiles = [&](int lanes) { return divide_up<std::int64_t>(row_lanes, lanes); };
  const auto depth = [](int lanes) { return segment_tuning::threads / lanes; };
  int best = widest;
  for (int lanes = widest - 1; lanes > widest / 2; --lanes) {
    // A narrower tile wastes more of the sectors at its edges, so it must keep 10% more threads
    // busy to be chosen.
    if (10 * depth(lanes) * tiles(best) > 11 * depth(best) * tiles(lanes)) best = lanes;
  }
  return static_cast<int>(divide_up(row_lanes, tiles(best)));
}

/// Tiles `grid` for lanes of `columns`.
inline tall_plan tiled(const slice_grid& grid, int columns, int widest, std::int64_t item_bytes) {
  tall_plan tall{};
  tall.grid = grid;
  tall.packed = packs(grid, columns, item_bytes);
  tall.row_lanes = divide_up<std::int64_t>(grid.columns, columns);
  tall.tile_lanes = choose_block_lanes(tall.row_lanes, widest);
  tall.tiles = divisor(divide_up<std::int64_t>(tall.row_lanes, tall.tile_lanes));
  return tall;
}

/// Cuts `tall.grid` into at most `pieces` pieces.
inline tall_plan in_pieces(tall_plan tall, std::int64_t pieces, int columns) {
  constexpr int threads = segment_tuning::threads;
  tall.piece_rows = divide_up(tall.grid.rows, pieces);
  tall.pieces = divisor(divide_up(tall.grid.rows, tall.piece_rows));
  tall.partials = tall.pieces.value;
  tall.partial_stride = tall.row_lanes * columns;
  const auto members = std::bit_ceil<std::uint64_t>(
      smaller<std::int64_t>(divide_up<std::int64_t>(tall.partials, merge_share), threads));
  tall.merge_lanes = threads / static_cast<int>(members);
  tall.merge_tiles = divisor(divide_up<std::int64_t>(tall.grid.columns, tall.merge_lanes));
  return tall;
}

/// Plans a grid of tall matrices, with no more partial results than `plan` has.
template <class Item, class Reducer>
tall_plan plan_tall_columns(const slice_grid& grid, const segment_plan& plan) {
  using state = state_of<Reducer>;
  constexpr int columns = long_columns<Item, state>;
  const tall_plan tall = tiled(grid, columns, 2 * warp_width, sizeof(Item));
  const std::int64_t tile_bytes = grid.rows * tall.tile_lanes * columns * sizeof(Item);
  // A block takes one usual piece for each of its warps, or as little as a quarter of that if the
  // grid would otherwise have fewer blocks than this.
  constexpr int enough_blocks = 512;
  const std::int64_t usual_bytes =
      segment_tuning::piece_bytes * (segment_tuning::threads / warp_width);
  const std::int64_t block_bytes = std::clamp(
      tile_bytes * tall.tiles.value * grid.segments / enough_blocks, usual_bytes / 4, usual_bytes);
  return in_pieces(tall, smaller(divide_up(tile_bytes, block_bytes), plan.pieces.value), columns);
}

}  // namespace warpwright::detail::segmented

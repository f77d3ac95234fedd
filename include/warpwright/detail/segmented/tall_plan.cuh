#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/segmented/plan.cuh>

namespace warpwright::detail::segmented {

/// How the kernels of `tall_columns.cuh` share out a `slice_grid`.
struct tall_plan {
  /// A lane takes `tall_columns`, not `long_columns`.
  bool vectors;
  /// The matrices as the first kernel sees them. Several rows may be joined into one, so that rows
  /// hold whole vectors. `odd_columns` counts the items left over after the last joined row.
  slice_grid grid;
  std::int64_t odd_columns;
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

/// The columns that a lane takes when one aligned load can read them. The grouping then depends on
/// the address, so reducers that round take only `long_columns`. So do reducers that use an item's
/// index, because rows may be joined.
template <class Item, class Reducer>
inline constexpr int tall_columns =
    order_free<Reducer> && !lifts_with_index<Reducer, Item> ? short_columns<Item, state_of<Reducer>>
                                                            : long_columns<Item, state_of<Reducer>>;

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

/// Cuts `tall.grid` into at most `pieces` pieces. Each of its rows stands for `joined` input rows.
inline tall_plan in_pieces(tall_plan tall, std::int64_t pieces, int columns, int joined) {
  constexpr int threads = segment_tuning::threads;
  tall.piece_rows = divide_up(tall.grid.rows, pieces);
  tall.pieces = divisor(divide_up(tall.grid.rows, tall.piece_rows));
  tall.partials = tall.pieces.value * joined;
  tall.partial_stride = tall.row_lanes * columns / joined;
  const auto members = std::bit_ceil<std::uint64_t>(
      smaller<std::int64_t>(divide_up<std::int64_t>(tall.partials, merge_share), threads));
  tall.merge_lanes = threads / static_cast<int>(members);
  tall.merge_tiles = divisor(divide_up<std::int64_t>(tall.grid.columns / joined, tall.merge_lanes));
  return tall;
}

/// Lanes that take several columns have more to merge when they finish, so they pay only in a
/// single wave of long-lived blocks that fills the GPU. Returns an empty plan if no such wave is
/// possible.
inline tall_plan plan_vectors(const slice_grid& grid, int columns, std::int64_t item_bytes,
                              std::int64_t most_partials, int resident) {
  constexpr std::int64_t least_block_bytes = std::int64_t{128} * 1024;
  if (grid.total_rows() * grid.columns < resident * least_block_bytes / item_bytes) return {};
  const int joined = grid.columns % columns != 0 && grid.row_stride == grid.columns ? columns : 1;
  slice_grid seen = grid;
  seen.rows /= joined;
  seen.columns *= joined;
  seen.row_stride *= joined;
  tall_plan tall = tiled(seen, columns, warp_width, item_bytes);
  const std::int64_t pieces = resident / (grid.segments * tall.tiles.value);
  // With fewer pieces, rounding `pieces` down would leave too much of the GPU idle.
  constexpr int least_pieces = 8;
  if (!tall.packed || pieces < least_pieces || pieces * joined > most_partials) return {};
  if (seen.rows / pieces > 1 << 30) return {};  // A block counts its rows in an `int`.
  tall.vectors = true;
  tall.odd_columns = grid.rows % joined * grid.columns;
  return in_pieces(tall, pieces, columns, joined);
}

/// Plans a grid of tall matrices, with no more partial results than `plan` has. `Reducer` is the
/// reducer for long slices.
template <class Item, class Reducer>
tall_plan plan_tall_columns(const slice_grid& grid, const segment_plan& plan,
                            const segment_table& table, int device) {
  using state = state_of<Reducer>;
  constexpr int columns = long_columns<Item, state>;
  if constexpr (tall_columns<Item, Reducer> > columns) {
    const int resident = segment_tuning::long_blocks<state, tall_columns<Item, Reducer>> *
                         device_attribute(device, cudaDevAttrMultiProcessorCount);
    if (const tall_plan tall = plan_vectors(grid, tall_columns<Item, Reducer>, sizeof(Item),
                                            plan.pieces.value, resident))
      return tall;
  }

  const tall_plan tall = tiled(grid, columns, 2 * warp_width, sizeof(Item));
  const std::int64_t tile_bytes = grid.rows * tall.tile_lanes * columns * sizeof(Item);
  // A block takes one usual piece for each of its warps, or as little as a quarter of that if the
  // grid would otherwise have fewer blocks than this.
  constexpr int enough_blocks = 512;
  const std::int64_t usual_bytes = table.piece_bytes * (segment_tuning::threads / warp_width);
  const std::int64_t block_bytes = std::clamp(
      tile_bytes * tall.tiles.value * grid.segments / enough_blocks, usual_bytes / 4, usual_bytes);
  return in_pieces(tall, smaller(divide_up(tile_bytes, block_bytes), plan.pieces.value), columns,
                   1);
}

}  // namespace warpwright::detail::segmented

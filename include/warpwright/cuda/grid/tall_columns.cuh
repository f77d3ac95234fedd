#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <warpwright/cuda/block/storage.cuh>
#include <warpwright/cuda/grid/short_segments.cuh>
#include <warpwright/cuda/runtime.cuh>

// The columns of tall matrices, whose many pieces would make a deep tree for `long_slices_kernel`.
// Here a whole block takes a piece, and a second kernel merges each column's pieces in one step.

namespace warpwright::detail {

struct tall_plan {
  /// A lane takes `tall_columns`, not `long_columns`.
  bool vectors;
  /// The matrices as the first kernel sees them: so that vectors fit them, each row may stand for
  /// several. The items of `odd_columns` then follow the last.
  slice_grid grid;
  std::int64_t odd_columns;
  bool packed;
  std::int64_t row_lanes;
  /// A block's threads cover this many of those side by side, as many rows deep as fit.
  int tile_lanes;
  divisor tiles;
  std::int64_t piece_rows;
  /// In each segment.
  divisor pieces;

  /// Each column's partial results, and the states from one to the next.
  std::int64_t partials;
  std::int64_t partial_stride;
  int merge_lanes;
  divisor merge_tiles;

  explicit operator bool() const { return partials > 0; }
};

/// Every thread's states must fit in static shared memory.
template <class Item, class State>
inline constexpr bool has_tall_kernels = sizeof(State) * long_columns<Item, State> <= 128;

/// The columns that a lane takes where one aligned load gets them. That depends on the address, so
/// it is not for reducers that round; nor, as rows are joined, for those that count them.
template <class Item, class Reducer>
inline constexpr int tall_columns =
    order_free<Reducer> && !lifts_with_index<Reducer, Item> ? short_columns<Item, state_of<Reducer>>
                                                            : long_columns<Item, state_of<Reducer>>;

/// The partial results that a merging thread takes, where a block has threads enough.
inline constexpr int merge_share = 4;

/// Of the tiles from half the `widest` up, one that leaves few threads idle. A row that is
/// little wider stays whole.
inline int choose_block_lanes(std::int64_t row_lanes, int widest) {
  if (2 * row_lanes <= 3 * widest) return static_cast<int>(row_lanes);
  const auto tiles = [&](int lanes) { return divide_up<std::int64_t>(row_lanes, lanes); };
  const auto depth = [](int lanes) { return segment_tuning::threads / lanes; };
  int best = widest;
  for (int lanes = widest - 1; lanes > widest / 2; --lanes) {
    // A narrower tile wastes more of the sectors at its edges, so it must keep a tenth more busy.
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

/// Cuts `tall.grid`, each of whose rows stands for `joined`, into `pieces` at most.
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

/// Lanes of several columns have more to merge when they finish, so they pay only in a single wave
/// of long-lived blocks that fills the GPU. False where there is no such plan.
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
  // With fewer, what the division drops would leave too much of the GPU idle.
  constexpr int least_pieces = 8;
  if (!tall.packed || pieces < least_pieces || pieces * joined > most_partials) return {};
  tall.vectors = true;
  tall.odd_columns = grid.rows % joined * grid.columns;
  return in_pieces(tall, pieces, columns, joined);
}

/// False unless the grid has tall matrices. It needs no more partial results than `plan` does.
/// `Reducer` is the long slices'.
template <class Item, class Reducer>
tall_plan plan_tall_columns(const slice_grid& grid, const segment_plan& plan,
                            const segment_table& table, int device) {
  using state = state_of<Reducer>;
  constexpr int columns = long_columns<Item, state>;
  // Fewer merge in one level of the tree.
  constexpr int least_pieces = 16;
  if (!has_tall_kernels<Item, state> || grid.offsets || grid.contiguous() ||
      plan.pieces.value < least_pieces)
    return {};
  if constexpr (tall_columns<Item, Reducer> > columns) {
    const int resident = segment_tuning::long_blocks<state, tall_columns<Item, Reducer>> *
                         device_attribute(device, cudaDevAttrMultiProcessorCount);
    if (const tall_plan tall = plan_vectors(grid, tall_columns<Item, Reducer>, sizeof(Item),
                                            plan.pieces.value, resident))
      return tall;
  }

  const tall_plan tall = tiled(grid, columns, 2 * warp_width, sizeof(Item));
  const std::int64_t tile_bytes = grid.rows * tall.tile_lanes * columns * sizeof(Item);
  // A block takes what its warps would, or down to a quarter of that to make this many blocks.
  constexpr int enough_blocks = 512;
  const std::int64_t usual_bytes = table.piece_bytes * (segment_tuning::threads / warp_width);
  const std::int64_t block_bytes = std::clamp(
      tile_bytes * tall.tiles.value * grid.segments / enough_blocks, usual_bytes / 4, usual_bytes);
  return in_pieces(tall, smaller(divide_up(tile_bytes, block_bytes), plan.pieces.value), columns,
                   1);
}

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
template <class Item, int Columns, class LaneReducer, class Reducer>
__global__ void __launch_bounds__(segment_tuning::threads,
                                  (segment_tuning::long_blocks<state_of<Reducer>, Columns>))
    tall_pieces_kernel(const __grid_constant__ tall_plan tall, void* partials,
                       const LaneReducer lane_reducer, const Reducer reducer) {
  join_chain();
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
  auto share = fold_rows<Columns, true>(
      lane_reducer, grid, items, share_of<Reducer>(active ? count : 0, lanes), first_row,
      static_cast<int>(smaller<std::int64_t>(Columns, grid.columns - column)), tall.packed);
  if (Columns > long_columns<Item, state_of<Reducer>> && lanes.member == 0 &&
      first_row + count == grid.rows) {
#pragma unroll
    for (int i = 0; i < Columns; ++i) {
      if (column + i < tall.odd_columns)
        share.of[i] = fold_item(lane_reducer, share.of[i], items[(count * grid.row_stride) + i], 0);
    }
  }
  const auto total = block_team_reduce(adopted<LaneReducer>(reducer, share),
                                       row_combiner<Reducer>{reducer}, lanes, tall.tile_lanes);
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
  join_chain();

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

}  // namespace warpwright::detail

#pragma once

#include <cstdint>

#include <warpwright/cuda/grid/segment_plan.cuh>
#include <warpwright/cuda/warp/fold_slice.cuh>

// The first kernel of a segmented reduction, for contiguous slices and for columns. Either one sees
// every segment: it checks the offsets, reduces the short slices and lists the long ones.

namespace warpwright::detail {

template <class Reducer, class Emit>
struct segment_arguments {
  slice_grid grid;
  segment_plan plan;
  Reducer reducer;
  /// `emit(state, index, count)` writes a result.
  Emit emit;
};

/// Writes the first `columns` results of a row. Rolled, since writing one may take much code.
template <class Emit, class State, int Columns>
__device__ void emit_columns(const Emit& emit, state_row<State, Columns> states, std::int64_t index,
                             int columns, std::int64_t count) {
#pragma unroll 1
  for (int done = 0; done < columns; ++done) {
    emit(states.of[0], index + done, count);
#pragma unroll
    for (int i = 1; i < Columns; ++i) states.of[i - 1] = states.of[i];
  }
}

/// A segment's offsets, loaded a turn before they are looked at.
struct pending_bounds {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  __device__ void load(const slice_grid& grid, std::int64_t segment) {
    if (!grid.offsets || segment >= grid.segments) return;
    begin = grid.offsets[segment];
    end = grid.offsets[segment + 1];
  }

  /// Empty for a segment past the last.
  __device__ slice checked(const slice_grid& grid, std::int64_t segment) const {
    if (segment >= grid.segments) return {0, 0};
    if (!grid.offsets) return grid[segment];
    if (begin < 0 || !grid.offsets.follows(begin, end)) {
      grid.offsets.report(grid.offsets.follows(0, begin) ? segment + 1 : segment);
    }
    return grid.between(begin, end);
  }
};

/// Lists the pieces of each lane's segment, if `wanted`. The whole warp calls it. Only bad offsets,
/// whose segments overlap, can fill the list.
__device__ inline void list_pieces(const segment_plan& plan, bool wanted, std::int64_t segment,
                                   std::int64_t rows) {
  if (__any_sync(all_lanes, static_cast<int>(wanted)) == 0) return;
  const std::int64_t pieces = wanted ? plan.pieces_of(rows) : 0;
  const auto place = static_cast<std::int64_t>(
      wanted ? atomicAdd(plan.listed, static_cast<unsigned long long>(pieces)) : 0);
  const std::int64_t fitting = smaller(pieces, plan.list_capacity - place);
  if (fitting == 1) plan.list[place] = {segment, 0};
  for (unsigned left = __ballot_sync(all_lanes, static_cast<int>(fitting > 1)); left != 0;
       left &= left - 1) {
    const int owner = __ffs(static_cast<int>(left)) - 1;
    const std::int64_t its_segment = shuffle(segment, owner);
    const std::int64_t its_place = shuffle(place, owner);
    const std::int64_t its_pieces = shuffle(fitting, owner);
#pragma unroll 1
    for (std::int64_t piece = lane_index(); piece < its_pieces; piece += warp_width) {
      plan.list[its_place + piece] = {its_segment, piece};
    }
  }
}

/// The lanes for each of `slices` slices of up to `bytes`: enough for about four vectors each, and
/// enough to keep the warp busy.
__device__ inline int team_size(int slices, int bytes) {
  const int by_length = bytes <= 4 * 4 * vector_bytes ? 4 : 8;
  return larger(by_length, warp_width >> (warp_width - __clz(slices - 1)));
}

/// Each lane's state for its own slice of `count` items. A lane folds a tiny slice alone. The
/// others are folded by teams, a few at a time, and handed back.
template <class Item, class Reducer>
__device__ state_of<Reducer> fold_batch(const Reducer& reducer, const slice_grid& grid,
                                        std::int64_t offset, int count) {
  __shared__ std::uint8_t owners_by_warp[segment_tuning::threads];
  std::uint8_t* owners = owners_by_warp + (threadIdx.x - lane_index());
  const bool alone = count * sizeof(Item) <= segment_tuning::lane_bytes;
  const unsigned shared = __ballot_sync(all_lanes, static_cast<int>(!alone));

  state_of<Reducer> state = reducer.identity();
  if (alone) state = fold_slice<Item>(reducer, grid, offset, count, 0, {0, 1});
  if (shared == 0) return state;

  const int slices = __popc(shared);
  const int rank = __popc(shared & ((1U << lane_index()) - 1));
  __syncwarp();  // The last batch's owners have been read.
  if (!alone) owners[rank] = lane_index();
  __syncwarp();  // This batch's are stored.
  const int size = team_size(slices, __reduce_max_sync(all_lanes, count) * sizeof(Item));
  const int size_bits = __ffs(size) - 1;
  const team lanes{lane_index() & (size - 1), size};
#pragma unroll 1
  for (int first = 0; first < slices; first += warp_width >> size_bits) {
    const int taken = first + (lane_index() >> size_bits);
    const int owner = owners[smaller(taken, slices - 1)];
    const int its_count = shuffle(count, owner);
    auto total = fold_slice<Item>(reducer, grid, shuffle(offset, owner),
                                  taken < slices ? its_count : 0, 0, lanes);
    total = team_reduce(total, combiner(reducer), lanes);
    const int holder = (rank - first) * size;
    total = shuffle(total, holder);
    if (!alone && holder >= 0 && holder < warp_width) state = total;
  }
  return state;
}

/// A warp takes a batch of neighbouring segments, one for each lane, so offsets are read and
/// results written side by side.
template <class Item, class Reducer, class Emit>
__global__ void __launch_bounds__(segment_tuning::threads, WW_SHORT_BLOCKS)
    short_slices_kernel(const __grid_constant__ segment_arguments<Reducer, Emit> arguments) {
  const auto& [grid, plan, reducer, emit] = arguments;
  const std::int64_t step =
      std::int64_t{gridDim.x} * (segment_tuning::threads / warp_width) * plan.batch;
  const std::int64_t warp =
      ((std::int64_t{blockIdx.x} * segment_tuning::threads) + threadIdx.x) / warp_width;
  const std::int64_t lane = lane_index() < plan.batch ? lane_index() : grid.segments;

  pending_bounds bounds;
  bounds.load(grid, (warp * plan.batch) + lane);
  for (std::int64_t first = warp * plan.batch; first < grid.segments; first += step) {
    const std::int64_t segment = first + lane;
    const slice rows = bounds.checked(grid, segment);
    bounds.load(grid, segment + step);
    const bool is_long = rows.count > plan.short_rows;
    list_pieces(plan, is_long, segment, rows.count);
    const int count = is_long ? 0 : static_cast<int>(rows.count);
    const auto state = fold_batch<Item>(reducer, grid, rows.offset, count);
    if (segment < grid.segments && !is_long) emit(state, segment, count);
  }
}

/// A thread takes `Columns` columns of one segment, and walks down its rows.
template <class Item, int Columns, class Reducer, class Emit>
__global__ void __launch_bounds__(segment_tuning::threads, WW_COLUMN_BLOCKS)
    short_columns_kernel(const __grid_constant__ segment_arguments<Reducer, Emit> arguments) {
  const auto& [grid, plan, reducer, emit] = arguments;
  const std::int64_t step = std::int64_t{gridDim.x} * segment_tuning::threads;
  std::int64_t place = (std::int64_t{blockIdx.x} * segment_tuning::threads) + threadIdx.x;

  pending_bounds bounds;
  bounds.load(grid, plan.row_lanes.quotient(place));
  for (; place - lane_index() < grid.segments * plan.row_lanes.value; place += step) {
    const std::int64_t segment = plan.row_lanes.quotient(place);
    const std::int64_t column = (place - (segment * plan.row_lanes.value)) * Columns;
    const slice rows = bounds.checked(grid, segment);
    bounds.load(grid, plan.row_lanes.quotient(place + step));
    const bool is_long = rows.count > plan.short_rows;
    list_pieces(plan, is_long && column == 0, segment, rows.count);
    if (segment >= grid.segments || is_long) continue;

    const auto count = static_cast<int>(rows.count);
    const auto columns = static_cast<int>(smaller<std::int64_t>(Columns, grid.columns - column));
    const Item* items =
        static_cast<const Item*>(grid.data) + rows.offset + (column * grid.column_stride);
    const auto states =
        fold_rows<Columns>(reducer, grid, items, {0, 1, count}, 0, columns, plan.packed);
    emit_columns(emit, states, (segment * grid.columns) + column, columns, count);
  }
}

}  // namespace warpwright::detail

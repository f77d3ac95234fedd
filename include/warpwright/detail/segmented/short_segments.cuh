#pragma once

#include <cstdint>

#include <warpwright/cuda/warp/scan.cuh>
#include <warpwright/detail/ptx/warp.cuh>
#include <warpwright/detail/segmented/fold_slice.cuh>
#include <warpwright/detail/segmented/plan.cuh>

// The first kernel of a segmented reduction, in a version for contiguous slices and a version for
// columns. Each version sees every segment: it checks the offsets, reduces the short slices and
// lists the long slices.

namespace warpwright::detail::segmented {

template <class Reducer, class Emit>
struct segment_arguments {
  slice_grid grid;
  segment_plan plan;
  Reducer reducer;
  /// `emit(state, index, count)` writes a result.
  Emit emit;
};

/// Writes the first `columns` results of a row. The loop is not unrolled, since writing a result
/// may take much code. The whole warp calls this.
template <class Emit, class State, int Columns>
__device__ void emit_columns(const Emit& emit, state_row<State, Columns> states, std::int64_t index,
                             int columns, std::int64_t count) {
#pragma unroll 1
  for (int done = 0; done < Columns; ++done) {
    if (done < columns) emit(states.of[0], index + done, count);
    __syncwarp();  // The lanes join up again.
#pragma unroll
    for (int i = 1; i < Columns; ++i) states.of[i - 1] = states.of[i];
  }
}

/// A segment's offsets, loaded one iteration before they are used. They are kept as raw words,
/// since even widening them would stall until the load completes.
class pending_bounds {
 public:
  __device__ void load(const slice_grid& grid, std::int64_t segment, bool exists) {
    if (!grid.offsets || !exists) return;
    if (grid.offsets.wide) {
      begin_ = static_cast<const int2*>(grid.offsets.data)[segment];
      end_ = static_cast<const int2*>(grid.offsets.data)[segment + 1];
    } else {
      begin_.x = static_cast<const int*>(grid.offsets.data)[segment];
      end_.x = static_cast<const int*>(grid.offsets.data)[segment + 1];
    }
  }

  __device__ std::int64_t begin(const slice_grid& grid) const { return widened(grid, begin_); }
  __device__ std::int64_t end(const slice_grid& grid) const { return widened(grid, end_); }

  /// The segment's slice, which is empty unless `exists` is true.
  __device__ slice checked(const slice_grid& grid, const segment_plan& plan, std::int64_t segment,
                           bool exists) const {
    if (!exists) return {0, 0};
    if (!grid.offsets) return grid[segment];
    if (!grid.offsets.check(segment, begin(grid), end(grid))) plan.abandon_list();
    return grid.between(begin(grid), end(grid));
  }

 private:
  __device__ static std::int64_t widened(const slice_grid& grid, int2 words) {
    return bit_cast<std::int64_t>(int2{words.x, grid.offsets.wide ? words.y : words.x >> 31});
  }

  int2 begin_{};
  int2 end_{};
};

/// Lists the pieces of each lane's segment, if `wanted`. The whole warp calls it. Only bad offsets,
/// whose segments overlap, can fill the list.
__device__ inline void list_pieces(const segment_plan& plan, bool wanted, std::int64_t segment,
                                   std::int64_t rows) {
  if (__any_sync(all_lanes, static_cast<int>(wanted)) == 0) return;
  const std::int64_t pieces = wanted ? plan.pieces_of(rows) : 0;
  // One atomic for the whole warp, because L2 serialises atomics on the same address.
  const std::int64_t through =
      warp_inclusive_scan(pieces, [](std::int64_t a, std::int64_t b) { return a + b; });
  const unsigned long long start =
      lane_index() == warp_width - 1
          ? atomicAdd(plan.listed, static_cast<unsigned long long>(through))
          : 0;
  const std::int64_t place =
      static_cast<std::int64_t>(shuffle(start, warp_width - 1)) + through - pieces;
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

/// Returns each lane's state for its own slice of `count` items. A lane folds a tiny slice alone.
/// Teams fold the other slices, a few at a time, and hand each state back to the lane that owns the
/// slice.
template <class Item, class Reducer>
__device__ state_of<Reducer> fold_batch(const Reducer& reducer, const slice_grid& grid,
                                        std::int64_t offset, int count, int lane_rows) {
  __shared__ std::uint8_t owners_by_warp[segment_tuning::threads];
  std::uint8_t* owners = owners_by_warp + (threadIdx.x - lane_index());
  const bool alone = count <= lane_rows;
  const unsigned shared = __ballot_sync(all_lanes, static_cast<int>(!alone));

  state_of<Reducer> state = fold_slice<Item>(reducer, grid, offset, alone ? count : 0, 0, {0, 1});
  if (shared == 0) return state;

  const int slices = __popc(shared);
  const int rank = __popc(shared & lower_lanes());
  __syncwarp();  // The last batch's owners have been read.
  if (!alone) owners[rank] = lane_index();
  __syncwarp();  // This batch's owners are stored.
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
    total = team_reduce<true>(total, combiner(reducer), lanes);
    const int holder = (rank - first) * size;
    total = shuffle(total, holder);
    if (!alone && holder >= 0 && holder < warp_width) state = total;
  }
  return state;
}

/// Reduces each lane's segment if it is short, or lists its pieces if it is long. A lane has no
/// segment unless `exists` is true.
template <class Item, class Reducer, class Emit>
__device__ void reduce_batch(const segment_arguments<Reducer, Emit>& arguments,
                             std::int64_t segment, bool exists, const pending_bounds& bounds) {
  const auto& [grid, plan, reducer, emit] = arguments;
  const slice rows = bounds.checked(grid, plan, segment, exists);
  const bool is_long = rows.count > plan.short_rows;
  list_pieces(plan, is_long, segment, rows.count);
  const int count = is_long ? 0 : static_cast<int>(rows.count);
  const auto state = fold_batch<Item>(reducer, grid, rows.offset, count, plan.lane_rows);
  if (exists && !is_long) emit(state, segment, count);
  __syncwarp();  // The lanes join up again, and have read any queue that the batch came from.
}

/// A warp takes a batch of neighbouring segments, one for each lane, so offsets are read and
/// results written side by side.
template <class Item, class Reducer, class Emit>
__global__ void __launch_bounds__(segment_tuning::threads, segment_tuning::short_blocks)
    short_slices_kernel(const __grid_constant__ segment_arguments<Reducer, Emit> arguments) {
  wait_for_prior_grid();
  const slice_grid& grid = arguments.grid;
  const int batch = arguments.plan.batch;
  const std::int64_t step = grid_warps() * batch;
  const auto exists = [&](std::int64_t first) {
    return lane_index() < batch && first + lane_index() < grid.segments;
  };

  std::int64_t first = grid_warp() * batch;
  pending_bounds next;
  next.load(grid, first + lane_index(), exists(first));
  for (; first < grid.segments; first += step) {
    const pending_bounds bounds = next;
    next.load(grid, first + step + lane_index(), exists(first + step));
    reduce_batch<Item>(arguments, first + lane_index(), exists(first), bounds);
  }
}

/// A thread takes `Columns` columns of one segment, and walks down its rows.
template <class Item, int Columns, class Reducer, class Emit>
__global__ void __launch_bounds__(segment_tuning::threads, segment_tuning::short_blocks)
    short_columns_kernel(const __grid_constant__ segment_arguments<Reducer, Emit> arguments) {
  wait_for_prior_grid();
  const auto& [grid, plan, reducer, emit] = arguments;
  const std::int64_t step = std::int64_t{gridDim.x} * segment_tuning::threads;
  std::int64_t place = (std::int64_t{blockIdx.x} * segment_tuning::threads) + threadIdx.x;

  std::int64_t next = plan.row_threads.quotient(place);
  pending_bounds bounds;
  bounds.load(grid, next, next < grid.segments);
  for (; place - lane_index() < grid.segments * plan.row_threads.value; place += step) {
    const std::int64_t segment = next;
    const std::int64_t column = (place - (segment * plan.row_threads.value)) * Columns;
    const slice rows = bounds.checked(grid, plan, segment, segment < grid.segments);
    next = plan.row_threads.quotient(place + step);
    bounds.load(grid, next, next < grid.segments);
    const bool is_long = rows.count > plan.short_rows;
    list_pieces(plan, is_long && column == 0, segment, rows.count);

    const int count = is_long ? 0 : static_cast<int>(rows.count);
    const auto columns = static_cast<int>(smaller<std::int64_t>(Columns, grid.columns - column));
    const Item* items =
        static_cast<const Item*>(grid.data) + rows.offset + (column * grid.column_stride);
    const auto states = fold_rows<Columns, false>(reducer, grid, items, {0, 1, count}, 0, columns,
                                                  plan.packed_short);
    emit_columns(emit, states, (segment * grid.columns) + column,
                 segment < grid.segments && !is_long ? columns : 0, count);
  }
}

}  // namespace warpwright::detail::segmented

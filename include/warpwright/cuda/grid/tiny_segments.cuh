#pragma once

#include <cstdint>

#include <warpwright/cuda/grid/short_segments.cuh>

namespace warpwright::detail {

/// Asks for the first 4 KiB of the items of segments `[first, end)`. The folds that follow load
/// little at a time, and would each wait for memory.
template <class Item>
__device__ void prefetch_stretch(const slice_grid& grid, std::int64_t first, std::int64_t end) {
  constexpr int line_bytes = 128;
  const slice rows = grid.between(grid.offsets[first], grid.offsets[end]);
  const auto* items =
      reinterpret_cast<const std::byte*>(static_cast<const Item*>(grid.data) + rows.offset);
  const int at = lane_index() * line_bytes;
  if (at < rows.count * static_cast<std::int64_t>(sizeof(Item))) prefetch_to_l2(items + at);
}

/// Asks for offsets `first` to `first + count`, where `count` is a multiple of 16.
__device__ inline void prefetch_offsets(const offset_table& offsets, std::int64_t first,
                                        int count) {
  const std::int64_t index = first + (lane_index() * 16);
  if (lane_index() * 16 <= count && index <= offsets.segments) {
    prefetch_to_l2(static_cast<const std::byte*>(offsets.data) + (index * (offsets.wide ? 8 : 4)));
  }
}

/// Does each lane's segment if it is tiny and its offsets are good, and says whether it was.
template <class Item, class Reducer, class Emit>
__device__ bool reduce_if_tiny(const segment_arguments<Reducer, Emit>& arguments,
                               std::int64_t segment, bool exists, const pending_bounds& bounds) {
  constexpr int unroll = 4;
  const auto& [grid, plan, reducer, emit] = arguments;
  const auto rows = static_cast<std::uint64_t>(bounds.end(grid)) - bounds.begin(grid);
  const bool tiny =
      exists && rows <= segment_tuning::tiny_rows && bounds.begin(grid) >= 0 &&
      static_cast<std::uint64_t>(bounds.end(grid)) <= static_cast<std::uint64_t>(grid.rows);
  const int count = tiny ? static_cast<int>(rows) : 0;
  const Item* items = static_cast<const Item*>(grid.data) + bounds.begin(grid);

  state_of<Reducer> state = reducer.identity();
#pragma unroll
  for (int done = 0; done < segment_tuning::tiny_rows; done += unroll) {
    if (done > 0 && __any_sync(all_lanes, static_cast<int>(done < count)) == 0) break;
    Item loaded[unroll] = {};
#pragma unroll
    for (int i = 0; i < unroll; ++i) {
      if (done + i < count) loaded[i] = items[done + i];
    }
#pragma unroll
    for (int i = 0; i < unroll; ++i) {
      if (ignores_zeros<Reducer> || done + i < count)
        state = fold_item(reducer, state, loaded[i], done + i);
    }
  }
  if (tiny) emit(state, segment, count);
  return tiny;
}

/// In place of `short_slices_kernel` where offsets give most slices a few items, and finding and
/// finishing each is most of the work. Those take the fewest instructions possible. The rest wait
/// in a queue until there is one for each lane.
template <class Item, class Reducer, class Emit>
__global__ void __launch_bounds__(segment_tuning::threads, segment_tuning::tiny_blocks)
    tiny_slices_kernel(const __grid_constant__ segment_arguments<Reducer, Emit> arguments) {
  constexpr int stretch = segment_tuning::tiny_turns * warp_width;
  __shared__ std::int64_t queues[segment_tuning::threads / warp_width][stretch + warp_width];
  join_chain();
  const slice_grid& grid = arguments.grid;
  __builtin_assume(grid.offsets.data != nullptr);
  std::int64_t* queue = queues[threadIdx.x / warp_width];
  int queued = 0;

  for (std::int64_t first = grid_warp() * stretch; first < grid.segments;) {
    const auto segments = static_cast<int>(smaller<std::int64_t>(grid.segments - first, stretch));
    pending_bounds next;
    next.load(grid, first + lane_index(), lane_index() < segments);
    prefetch_offsets(grid.offsets, first + (grid_warps() * stretch), stretch);
    prefetch_stretch<Item>(grid, first, first + segments);
#pragma unroll 1
    for (int done = 0; done < segments; done += warp_width) {
      const int place = done + lane_index();
      const pending_bounds bounds = next;
      next.load(grid, first + place + warp_width, place + warp_width < segments);
      const bool left_over =
          !reduce_if_tiny<Item>(arguments, first + place, place < segments, bounds) &&
          place < segments;
      const unsigned lanes = __ballot_sync(all_lanes, static_cast<int>(left_over));
      if (lanes == 0) continue;
      if (left_over) queue[queued + __popc(lanes & ((1U << lane_index()) - 1))] = first + place;
      queued += __popc(lanes);
    }

    first += grid_warps() * stretch;
    __syncwarp();  // The queue is stored.
    for (; queued >= (first < grid.segments ? warp_width : 1);
         queued = larger(queued - warp_width, 0)) {
      const bool exists = lane_index() < queued;
      const std::int64_t segment = exists ? queue[queued - 1 - lane_index()] : 0;
      pending_bounds bounds;
      bounds.load(grid, segment, exists);
      reduce_batch<Item>(arguments, segment, exists, bounds);
    }
  }
}

/// The rows that a lane of `tiny_rows_kernel` loads before it folds any.
template <class Item>
inline constexpr int tiny_row_turns = sizeof(Item) <= 4 ? 4 : 2;

/// The same for rows of one length, of which nothing needs finding. Each lane takes several, so
/// that enough loads are in flight.
template <class Item, class Reducer, class Emit>
__global__ void __launch_bounds__(segment_tuning::threads, segment_tuning::short_blocks)
    tiny_rows_kernel(const __grid_constant__ segment_arguments<Reducer, Emit> arguments) {
  constexpr int turns = tiny_row_turns<Item>;
  join_chain();
  const auto& [grid, plan, reducer, emit] = arguments;
  const auto count = static_cast<int>(grid.rows);
  for (std::int64_t first = grid_warp() * turns * warp_width; first < grid.segments;
       first += grid_warps() * turns * warp_width) {
    Item loaded[turns][segment_tuning::tiny_rows] = {};
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const std::int64_t segment =
          smaller(first + (turn * warp_width) + lane_index(), grid.segments - 1);
      const Item* items = static_cast<const Item*>(grid.data) + (segment * grid.segment_stride);
#pragma unroll
      for (int i = 0; i < segment_tuning::tiny_rows; ++i) {
        if (i < count) loaded[turn][i] = items[i];
      }
    }

    state_of<Reducer> states[turns];
#pragma unroll
    for (auto& state : states) state = reducer.identity();
#pragma unroll
    for (int i = 0; i < segment_tuning::tiny_rows; ++i) {
      if (i >= count) break;
#pragma unroll
      for (int turn = 0; turn < turns; ++turn)
        states[turn] = fold_item(reducer, states[turn], loaded[turn][i], i);
    }
#pragma unroll 1  // Writing a result may take much code.
    for (int turn = 0; turn < turns; ++turn) {
      const std::int64_t segment = first + (turn * warp_width) + lane_index();
      if (segment < grid.segments) emit(states[0], segment, count);
      __syncwarp();
#pragma unroll
      for (int i = 1; i < turns; ++i) states[i - 1] = states[i];
    }
  }
}

}  // namespace warpwright::detail

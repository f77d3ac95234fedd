#pragma once

#include <cstdint>

#include <warpwright/detail/segmented/short_segments.cuh>

namespace warpwright::detail::segmented {

/// Prefetches the first 4 KiB of the items of segments `[first, end)`. The folds that follow load
/// little at a time, and would otherwise each wait for memory.
template <class Item>
__device__ void prefetch_stretch(const slice_grid& grid, std::int64_t first, std::int64_t end) {
  const slice rows = grid.between(grid.offsets[first], grid.offsets[end]);
  const auto* items =
      reinterpret_cast<const std::byte*>(static_cast<const Item*>(grid.data) + rows.offset);
  const int at = lane_index() * line_bytes;
  if (at < rows.count * static_cast<std::int64_t>(sizeof(Item))) prefetch_to_l2(items + at);
}

/// Prefetches offsets `first` to `first + count`, up to 512 of them.
__device__ inline void prefetch_offsets(const offset_table& offsets, std::int64_t first,
                                        int count) {
  constexpr int line_offsets = line_bytes / sizeof(std::int64_t);
  const std::int64_t index = first + (lane_index() * line_offsets);
  if (lane_index() * line_offsets <= count && index <= offsets.segments) {
    prefetch_to_l2(static_cast<const std::byte*>(offsets.data) + (index * (offsets.wide ? 8 : 4)));
  }
}

/// Reduces each lane's segment if it is tiny and its offsets are valid, and returns whether it did.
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
      if (done + i < count) state = fold_item(reducer, state, loaded[i], done + i);
    }
  }
  if (tiny) emit(state, segment, count);
  return tiny;
}

/// Holds the segments that a warp's fast path could not reduce, until there is a segment for each
/// lane. The whole warp calls every member function.
class segment_queue {
 public:
  /// `shared` has room for a batch, plus all the segments that are added between two calls of
  /// `reduce`.
  __device__ explicit segment_queue(std::int64_t* shared) : segments_(shared) {}

  __device__ void add(bool wanted, std::int64_t segment) {
    const unsigned lanes = __ballot_sync(all_lanes, static_cast<int>(wanted));
    if (lanes == 0) return;
    if (wanted) segments_[count_ + __popc(lanes & lower_lanes())] = segment;
    count_ += __popc(lanes);
  }

  /// Reduces the full batches and, with `all`, the remaining segments too.
  template <class Item, class Reducer, class Emit>
  __device__ void reduce(const segment_arguments<Reducer, Emit>& arguments, bool all) {
    for (; count_ >= (all ? 1 : warp_width); count_ = larger(count_ - warp_width, 0)) {
      __syncwarp();  // The queue is stored.
      const bool exists = lane_index() < count_;
      const std::int64_t segment = exists ? segments_[count_ - 1 - lane_index()] : 0;
      pending_bounds bounds;
      bounds.load(arguments.grid, segment, exists);
      reduce_batch<Item>(arguments, segment, exists, bounds);
    }
  }

 private:
  std::int64_t* segments_;
  int count_ = 0;
};

/// Replaces `short_slices_kernel` when offsets give most slices only a few items, so that locating
/// slices and writing results is most of the work. Tiny slices take the fewest instructions
/// possible, and longer slices are queued.
template <class Item, class Reducer, class Emit>
__global__ void __launch_bounds__(segment_tuning::threads, segment_tuning::tiny_blocks)
    tiny_slices_kernel(const __grid_constant__ segment_arguments<Reducer, Emit> arguments) {
  constexpr int stretch = segment_tuning::tiny_turns * warp_width;
  __shared__ std::int64_t queues[segment_tuning::threads / warp_width][stretch + warp_width];
  wait_for_prior_grid();
  const slice_grid& grid = arguments.grid;
  __builtin_assume(grid.offsets.data != nullptr);
  segment_queue queue(queues[threadIdx.x / warp_width]);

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
      const bool finished =
          reduce_if_tiny<Item>(arguments, first + place, place < segments, bounds);
      queue.add(place < segments && !finished, first + place);
    }
    first += grid_warps() * stretch;
    queue.reduce<Item>(arguments, first >= grid.segments);
  }
}

/// The rows that a lane of `tiny_rows_kernel` loads before it folds any.
template <class Item>
inline constexpr int tiny_row_turns = sizeof(Item) <= 4 ? 4 : 2;

/// As `tiny_slices_kernel`, for rows of equal length, which need no offsets. Each lane takes
/// several rows, so that enough loads are in flight.
template <class Item, class Reducer, class Emit>
__global__ void __launch_bounds__(segment_tuning::threads, segment_tuning::short_blocks)
    tiny_rows_kernel(const __grid_constant__ segment_arguments<Reducer, Emit> arguments) {
  constexpr int turns = tiny_row_turns<Item>;
  wait_for_prior_grid();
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
      __syncwarp();  // The lanes join up again.
#pragma unroll
      for (int i = 1; i < turns; ++i) states[i - 1] = states[i];
    }
  }
}

}  // namespace warpwright::detail::segmented

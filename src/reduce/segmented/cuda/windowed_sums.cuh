#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>
#include <type_traits>

#include <warpwright/detail/segmented/tiny_segments.cuh>

#include "reduce/segmented/cuda/prefix_window.cuh"

namespace warpwright::detail::segmented::gpu {

/// A block lasts as long as its slowest warp, so blocks have few warps.
inline constexpr int window_threads = 128;
inline constexpr int window_blocks =
    segment_tuning::short_blocks * segment_tuning::threads / window_threads;

/// The items of a run that whole vectors can fetch, with none reaching past an end of the array.
struct run_span {
  std::int64_t origin;
  int count;
};

/// The run has items `[begin, end)`, if those offsets are good.
template <class Item>
__device__ run_span span_of_run(const slice_grid& grid, std::int64_t begin, std::int64_t end) {
  constexpr int vector_items = prefix_window<Item>::vector_items;
  constexpr std::int64_t most = 1 << 30;
  if (!grid.offsets.spans(begin, end)) begin = end = 0;
  const auto address = reinterpret_cast<std::uintptr_t>(grid.data) + (begin * sizeof(Item));
  std::int64_t origin = begin - static_cast<std::int64_t>(address % vector_bytes / sizeof(Item));
  if (origin < 0) origin = smaller(origin + vector_items, grid.rows);
  const std::int64_t count = smaller(end - origin, (grid.rows - origin) & -vector_items);
  return {origin, static_cast<int>(larger<std::int64_t>(smaller(count, most), 0))};
}

/// A warp's way through the items of a run of neighbouring segments, a window at a time. The whole
/// warp calls its functions.
template <class Item>
class window_walk {
  using window = prefix_window<Item>;

 public:
  __device__ window_walk(typename window::storage& shared, const slice_grid& grid, run_span span)
      : window_(shared, static_cast<const Item*>(grid.data) + span.origin, span.count),
        origin_(span.origin) {}

  /// A window's items were too unlike in size, and the walk cannot go on.
  __device__ bool stuck() const { return stuck_; }

  /// Sets `total` to the exact sum of each lane's items `[begin, end)`, if `wanted`. Returns false
  /// if it could not find the exact sum.
  template <class Offset>
  __device__ bool sum(Offset begin, Offset end, bool wanted, double& total) {
    using distance = std::make_unsigned_t<Offset>;
    const distance first = static_cast<distance>(begin) - static_cast<distance>(origin_);
    const distance last = static_cast<distance>(end) - static_cast<distance>(origin_);
    bool exact = wanted && first <= last && last <= static_cast<distance>(window_.count());
    const int stop = static_cast<int>(last);
    int place = exact ? static_cast<int>(first) : stop;
    total = 0;
    while (true) {
      const unsigned inside = static_cast<unsigned>(place) - window_.start();
      if (place < stop && inside < window::items) {
        place = smaller(stop, window_.start() + window::items);
        const double part = window_.sum(inside, place - window_.start());
        const double sum = total + part;
        exact = exact && sum - total == part && sum - part == total;
        total = sum;
      }
      const int next = __reduce_min_sync(all_lanes, place < stop ? place : INT_MAX);
      if (next == INT_MAX) return exact;
      stuck_ = !window_.move_to(next);
      if (stuck_) return exact && place == stop;
    }
  }

 private:
  window window_;
  std::int64_t origin_;
  bool stuck_ = false;
};

/// Writes the results that windows can give for the `segments` segments from `first`. `offsets`
/// points to the offset of segment `first`. Returns a bit for each batch in which this lane's
/// segment is still to be reduced.
template <class Item, class Emit, class Offset>
__device__ unsigned sum_run(const segment_arguments<estimated_sum<Item, 1>, Emit>& arguments,
                            typename prefix_window<Item>::storage& shared, std::int64_t first,
                            int segments, const Offset* offsets) {
  const auto& [grid, plan, reducer, emit] = arguments;
  // The most common call, a sum into f32, takes a path with the fewest instructions.
  const bool plain = emit.output.operation == op::sum && emit.output.type == dtype::f32;
  const float fill = __uint_as_float(static_cast<std::uint32_t>(emit.output.fill));
  float* results = static_cast<float*>(emit.output.data) + (plain ? first : 0);

  int place = lane_index();
  Offset next_begin = offsets[smaller(place, segments - 1)];
  Offset next_end = offsets[smaller(place, segments - 1) + 1];
  window_walk<Item> walk(shared, grid, span_of_run<Item>(grid, offsets[0], offsets[segments]));
  unsigned left = 0;
  unsigned batch = 1;
#pragma unroll 1
  for (int done = 0; done < segments && !walk.stuck();
       done += warp_width, place += warp_width, batch *= 2) {
    const Offset begin = next_begin;
    const Offset end = next_end;
    if (place + warp_width < segments) {
      next_begin = offsets[place + warp_width];
      next_end = offsets[place + warp_width + 1];
    }
    const unsigned rows = static_cast<unsigned>(end) - static_cast<unsigned>(begin);
    double total = 0;
    if (!walk.sum(begin, end, place < segments && rows <= static_cast<unsigned>(plan.short_rows),
                  total)) {
      left |= batch;
    } else if (plain) {
      results[place] = rows == 0 ? fill : static_cast<float>(total);
    } else {
      emit(reducer.exactly(total), first + place, rows);
    }
    __syncwarp();  // The lanes join up again.
  }
  const int own_batches = divide_up<unsigned>(segments - lane_index(), warp_width);
  return (left | -batch) & ((1U << own_batches) - 1);
}

/// Replaces the first kernel for sums of floats narrower than f64, when offsets give short
/// segments. A warp streams through the items of `run` segments whatever their lengths, and a lane
/// finds its segment's sum as a difference of exact running sums. A segment takes the usual path if
/// it is long, has bad offsets, or follows items whose magnitudes differ too much.
template <class Item, class Emit>
__global__ void __launch_bounds__(window_threads, window_blocks) windowed_sums_kernel(
    const __grid_constant__ segment_arguments<estimated_sum<Item, 1>, Emit> arguments, int run) {
  constexpr int warps = window_threads / warp_width;
  __shared__ typename prefix_window<Item>::storage windows[warps];
  __shared__ std::int64_t queues[warps][2 * warp_width];
  wait_for_prior_grid();
  const slice_grid& grid = arguments.grid;
  __builtin_assume(grid.offsets.data != nullptr);
  segment_queue queue(queues[block_warp()]);

  for (std::int64_t first = grid_warp() * run; first < grid.segments; first += grid_warps() * run) {
    const auto segments = static_cast<int>(smaller<std::int64_t>(grid.segments - first, run));
    const auto sum_by = [&](auto offsets) {
      return sum_run<Item>(arguments, windows[block_warp()], first, segments, offsets);
    };
    prefetch_offsets(grid.offsets, first, run);
    unsigned left = grid.offsets.wide
                        ? sum_by(static_cast<const std::int64_t*>(grid.offsets.data) + first)
                        : sum_by(static_cast<const int*>(grid.offsets.data) + first);

    const bool last_run = first + (grid_warps() * run) >= grid.segments;
    const int batches = warp_width - __clz(__reduce_or_sync(all_lanes, left));
    std::int64_t segment = first + lane_index();
    pending_bounds next;
    next.load(grid, segment, (left & 1) != 0);
#pragma unroll 1
    for (int batch = 0; batch < larger(batches, last_run ? 1 : 0);
         ++batch, segment += warp_width, left /= 2) {
      const pending_bounds bounds = next;
      next.load(grid, segment + warp_width, (left & 2) != 0);
      bool wanted = (left & 1) != 0;
      if (arguments.plan.tiny && __any_sync(all_lanes, static_cast<int>(wanted)) != 0)
        wanted = !reduce_if_tiny<Item>(arguments, segment, wanted, bounds) && wanted;
      queue.add(wanted, segment);
      queue.reduce<Item>(arguments, last_run && batch + 1 >= batches);
    }
  }
}

}  // namespace warpwright::detail::segmented::gpu

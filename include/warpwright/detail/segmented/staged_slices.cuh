#pragma once

#include <cstdint>

#include <warpwright/detail/core/staging.cuh>
#include <warpwright/detail/segmented/short_segments.cuh>

namespace warpwright::detail::segmented {

/// Copies `count` items from `offset` into `stage`, keeping their alignment within vectors, and
/// returns the address of the first staged item. The whole warp calls this.
template <class Item>
__device__ const Item* stage_batch(uint4* stage, const slice_grid& grid, std::int64_t offset,
                                   int count) {
  constexpr int length = vector_bytes / sizeof(Item);
  const Item* items = static_cast<const Item*>(grid.data) + offset;
  const auto skipped =
      static_cast<int>(reinterpret_cast<std::uintptr_t>(items) % vector_bytes / sizeof(Item));
  Item* staged = reinterpret_cast<Item*>(stage) + skipped;
  __syncwarp();  // The last batch has been read.
  if (any_near_an_end<Item>(grid, offset, count)) {
    stage_items<Item, warp_width>(staged, items, count);
  } else {
    stage_vectors<(segment_tuning::staged_bytes / vector_bytes) + 1>(
        items - skipped, static_cast<int>(divide_up<unsigned>(skipped + count, length)),
        [&](unsigned lane, int round) {
          return shared_address(stage + lane) + (round * vector_bytes);
        });
  }
  finish_staging();
  return staged;
}

/// Replaces `short_slices_kernel` for short rows that lie end to end and do not align with vectors.
/// A warp stages a batch of rows as one contiguous range, and teams fold the rows from shared
/// memory with nothing to mask. For built-in reducers only.
template <class Item, class Reducer, class Emit>
__global__ void __launch_bounds__(segment_tuning::threads, segment_tuning::tiny_blocks)
    staged_slices_kernel(const __grid_constant__ segment_arguments<Reducer, Emit> arguments,
                         int team_bits) {
  __shared__ uint4 stages[segment_tuning::threads / warp_width]
                         [(segment_tuning::staged_bytes / vector_bytes) + 1];
  wait_for_prior_grid();
  const auto& [grid, plan, reducer, emit] = arguments;
  const auto length = static_cast<int>(grid.rows);
  const int batch = warp_width >> team_bits;
  const int row = lane_index() >> team_bits;
  const team lanes{lane_index() - (row << team_bits), 1 << team_bits};
  // Members take consecutive shares, of which the last may be short.
  const int share = ((length - 1) >> team_bits) + 1;
  const int begin = lanes.member * share;
  const int least_share = length - ((lanes.size - 1) * share);

  for (std::int64_t first = grid_warp() * batch; first < grid.segments;
       first += grid_warps() * batch) {
    const auto rows = static_cast<int>(smaller<std::int64_t>(grid.segments - first, batch));
    const Item* items =
        stage_batch<Item>(stages[block_warp()], grid, first * length, rows * length) +
        (smaller(row, rows - 1) * length) + begin;
    state_of<Reducer> state = reducer.identity();
#pragma unroll 8
    for (int i = 0; i < least_share; ++i) state = fold_item(reducer, state, items[i], begin + i);
#pragma unroll 1
    for (int i = least_share; i < share; ++i) {
      if (begin + i < length) state = fold_item(reducer, state, items[i], begin + i);
    }
    state = team_reduce<true>(state, combiner(reducer), lanes);
    if (lanes.member == 0 && row < rows) emit(state, first + row, length);
  }
}

}  // namespace warpwright::detail::segmented

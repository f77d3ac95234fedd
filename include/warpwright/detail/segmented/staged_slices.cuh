#pragma once

#include <bit>
#include <cstdint>

#include <warpwright/detail/segmented/short_segments.cuh>

namespace warpwright::detail::segmented {

/// The rows that a warp holds in shared memory; five blocks of those fit Hopper's.
inline constexpr int staged_bytes = 5120;

/// The lanes that share each row in `staged_slices_kernel`; 0 where `short_slices_kernel` is
/// faster.
inline int staged_team(const slice_grid& grid, std::int64_t item_bytes) {
  // Larger teams would leave most lanes idle while results are written.
  constexpr int largest = 8;
  const std::int64_t row_bytes = grid.rows * item_bytes;
  // Rows of whole pairs of vectors need no masks there, and here would crowd a few banks.
  if (grid.offsets || grid.segment_stride != grid.rows || row_bytes % (2 * vector_bytes) == 0 ||
      row_bytes > largest * staged_bytes / warp_width)
    return 0;
  return static_cast<int>(
      std::bit_ceil<std::uint64_t>(divide_up<std::int64_t>(row_bytes * warp_width, staged_bytes)));
}

/// Copies `count` items from `offset` into `stage`, as they lie in their vectors, and gives the
/// place of the first. The whole warp calls it.
template <class Item>
__device__ const Item* stage_items(uint4* stage, const slice_grid& grid, std::int64_t offset,
                                   int count) {
  constexpr int length = vector_bytes / sizeof(Item);
  const Item* items = static_cast<const Item*>(grid.data) + offset;
  const auto skipped =
      static_cast<int>(reinterpret_cast<std::uintptr_t>(items) % vector_bytes / sizeof(Item));
  Item* staged = reinterpret_cast<Item*>(stage) + skipped;
  __syncwarp();  // The last batch has been read.
  if (any_near_an_end<Item>(grid, offset, count)) {
#pragma unroll 4
    for (int i = lane_index(); i < count; i += warp_width) staged[i] = items[i];
  } else {
    const uint4* from = reinterpret_cast<const uint4*>(items - skipped) + lane_index();
    const std::uint32_t to = shared_address(stage + lane_index());
    const int left = skipped + count - (lane_index() * length);
#pragma unroll
    for (int i = 0; i <= staged_bytes / vector_bytes; i += warp_width)
      copy_async_if<vector_bytes>(i * length < left, to + (i * vector_bytes), from + i);
    wait_for_copies();
  }
  __syncwarp();  // Every lane's copies have landed.
  return staged;
}

/// In place of `short_slices_kernel` for short rows that lie end to end and cut through vectors. A
/// warp fetches a batch of them as one stretch, and teams fold them from shared memory with nothing
/// to mask. For built-in reducers only.
template <class Item, class Reducer, class Emit>
__global__ void __launch_bounds__(segment_tuning::threads, segment_tuning::tiny_blocks)
    staged_slices_kernel(const __grid_constant__ segment_arguments<Reducer, Emit> arguments,
                         int team_bits) {
  __shared__ uint4 stages[segment_tuning::threads / warp_width][(staged_bytes / vector_bytes) + 1];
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
        stage_items<Item>(stages[block_warp()], grid, first * length, rows * length) +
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

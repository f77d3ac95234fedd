#pragma once

#include <cstdint>
#include <type_traits>

#include <warpwright/detail/core/staging.cuh>
#include <warpwright/detail/scan/column_scan.cuh>

namespace warpwright::detail::scan {

/// Whether `cp.async` can copy the items, and a block's rows fit in static shared memory.
template <class Item, class Reducer>
inline constexpr bool has_narrow_scan =
    std::is_arithmetic_v<Item> && sizeof(Item) >= 4 && sizeof(result_of<Reducer>) <= 8;
inline constexpr int narrow_scan_threads = 128;

/// Does the work of `column_scan_kernel` for rows that lie end to end and are too short to fill
/// sectors. A warp takes a few whole pieces, and moves 32 rows of each piece through shared memory
/// as one contiguous range.
template <class Item, class Reducer>
__global__ void __launch_bounds__(narrow_scan_threads)
    narrow_scan_kernel(const __grid_constant__ column_scan_arguments<Reducer> arguments,
                       bool totalling) {
  using result = result_of<Reducer>;
  constexpr int batch = warp_width;
  using slot = unsigned_of_size<larger(sizeof(Item), sizeof(result))>;
  // One row of padding makes the pieces start in different banks.
  __shared__ slot all_slots[narrow_scan_threads / warp_width][(batch + 1) * warp_width];
  slot* slots = all_slots[block_warp()];
  const auto width = static_cast<int>(arguments.columns.value);
  const int lanes = warp_width / width * width;
  const int column = lane_index() % width;
  const std::int64_t index = (grid_warp() * lanes) + lane_index();
  column_walk<Item, Reducer> walk(arguments, index, totalling);
  if (lane_index() >= lanes) walk.rows = 0;

  slot* own = slots + ((lane_index() - column) * (batch + 1)) + column;
  for (std::int64_t done = 0; done < arguments.piece_rows; done += batch) {
    const auto rows =
        static_cast<int>(smaller<std::int64_t>(larger<std::int64_t>(walk.rows - done, 0), batch));
    const auto for_each_stretch = [&](auto* first, auto move) {
#pragma unroll 1
      for (int owner = 0; owner < lanes; owner += width) {
        move(slots + (owner * (batch + 1)), shuffle(first + (done * width), owner),
             shuffle(rows, owner) * width);
      }
    };
    for_each_stretch(walk.items, [](slot* near, const Item* far, int count) {
      stage_items<Item, warp_width, 1>(near, far, count, sizeof(Item), sizeof(slot));
    });
    finish_staging();
#pragma unroll 4
    for (int row = 0; row < rows; ++row) {
      void* place = own + (row * width);
      const state_of<Reducer> state = walk.step(arguments, *static_cast<const Item*>(place));
      if (!totalling) *static_cast<result*>(place) = arguments.reducer.finish(state);
    }
    __syncwarp();  // The items have been read, and the results stored.
    if (totalling) continue;
    for_each_stretch(walk.results, [](slot* near, result* far, int count) {
#pragma unroll 1
      for (int i = lane_index(); i < count; i += warp_width)
        far[i] = *reinterpret_cast<result*>(near + i);
    });
  }
  if (totalling && walk.rows > 0) arguments.partials[index] = walk.state;
}

}  // namespace warpwright::detail::scan

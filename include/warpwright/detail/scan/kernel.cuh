#pragma once

#include <cstdint>
#include <type_traits>

#include <warpwright/cuda/block/scan.cuh>
#include <warpwright/detail/core/fold.hpp>
#include <warpwright/detail/scan/heads.cuh>
#include <warpwright/detail/scan/look_back.cuh>
#include <warpwright/detail/scan/staged_rows.cuh>

namespace warpwright::detail::scan {

/// Blocks on a multiprocessor: as many as Hopper's shared memory holds, or 2 if a large state needs
/// more registers. A scan by offsets also stores a bit for each item, so one block fewer fits.
template <class State, bool ByOffsets>
inline constexpr int scan_blocks = sizeof(State) > 8 ? 2 : 6 - int{ByOffsets};

template <class Item, class Reducer>
struct scan_arguments {
  using rows = staged_rows<Item, result_of<Reducer>>;
  static constexpr int tile_items = rows::row_items * scan_threads;
  /// A bit for each item of a row, set at a head.
  using head_mask = std::conditional_t<(rows::row_items > 32), unsigned long long, unsigned>;
  static constexpr int tile_bytes = scan_threads * rows::row_bytes;

  std::size_t shared_bytes() const { return tile_bytes + (task.offsets ? tile_items / 8 : 0); }

  look_back<state_of<Reducer>> tiles;
  /// With offsets: the items that they cover, and the index of the first offset at or after each
  /// tile's start. `first_offsets` has one more entry for the end.
  const scan_window* window;
  const std::int64_t* first_offsets;
  std::int64_t prefetch_items;
  Reducer reducer;
  scan_task task;
};

/// Runs through a lane's row from `state`, starting afresh at each head, and returns the final
/// state. With `Write` it leaves the results in the row. Most rows have no head, and skip the tests
/// for heads by setting `Heads` to false.
template <bool Write, bool Heads, class Rows, class Reducer, class Mask>
__device__ state_of<Reducer> walk_row(const Rows& rows, const Reducer& reducer,
                                      state_of<Reducer> state, Mask heads, bool exclusive) {
  constexpr int runs = Rows::row_items / Rows::run_items;
  constexpr int unrolled = runs % 3 == 0 ? 3 : 2;
#pragma unroll unrolled
  for (int index = 0; index < runs; ++index, heads >>= Rows::run_items) {
    const auto items = rows.read(index);
    typename Rows::template run<result_of<Reducer>> results;
#pragma unroll
    for (int i = 0; i < Rows::run_items; ++i) {
      const state_of<Reducer> before = Heads && (heads >> i & 1) != 0 ? reducer.identity() : state;
      state = reducer.combine(before, reducer.lift(items.of[i]));
      if constexpr (Write && !Heads && finishes_finite<Reducer>) {
        results.of[i] = reducer.finish_finite(exclusive ? before : state);
      } else if constexpr (Write) {
        results.of[i] = reducer.finish(exclusive ? before : state);
      }
    }
    if constexpr (Write) rows.write(index, results);
  }
  return state;
}

/// A single-pass scan. A block stages a tile in shared memory, where each thread folds one row. The
/// block scans the rows' states and looks back for the total of the earlier tiles. Each thread then
/// runs through its row again, starting from the row's prefix. Nothing is ever subtracted, so an
/// infinity or NaN reaches only later outputs of its own segment. Scans by offsets are compiled
/// separately, since the registers for offsets would make the plain scan spill.
template <class Item, class Reducer, bool ByOffsets>
__global__ void __launch_bounds__(scan_threads, (scan_blocks<state_of<Reducer>, ByOffsets>))
    scan_kernel(const __grid_constant__ scan_arguments<Item, Reducer> arguments) {
  using rows_type = typename scan_arguments<Item, Reducer>::rows;
  using mask = typename scan_arguments<Item, Reducer>::head_mask;
  using state = state_of<Reducer>;
  __shared__ block_storage<carried<state>, scan_threads> warp_totals;
  __shared__ typename look_back<state>::shared_memory tile_parts;
  const auto& [tiles, window, first_offsets, prefetch_items, reducer, task] = arguments;

  const row_range items =
      ByOffsets ? window->items_to_write() : row_range{0, task.live.of(task.input.count)};
  // Tile 0 runs even if the offsets cover no item, because they must still be checked.
  if (std::int64_t{blockIdx.x} * scan_threads * rows_type::row_items >= items.end &&
      !(ByOffsets && blockIdx.x == 0))  // NOLINT(readability-simplify-boolean-expr)
    return tiles.leave();
  const std::int64_t first_row = (std::int64_t{blockIdx.x} * scan_threads) + threadIdx.x;
  const std::int64_t first = (first_row - (threadIdx.x % warp_width)) * rows_type::row_items;
  const auto items_before = [&](std::int64_t index) {
    return static_cast<int>(
        larger<std::int64_t>(smaller<std::int64_t>(index - first, rows_type::warp_items), 0));
  };
  const int skipped = ByOffsets ? items_before(items.begin) : 0;
  const rows_type rows(
      dynamic_shared() + (threadIdx.x / warp_width * warp_width * rows_type::row_bytes), first,
      skipped < rows_type::warp_items ? items_before(items.end) : 0);
  rows.start_load(task.input);
  mask heads = 0;
  if constexpr (ByOffsets) {
    heads = segment_heads<mask, rows_type::row_items>(
        task.offsets, first_offsets,
        reinterpret_cast<unsigned*>(dynamic_shared() + scan_arguments<Item, Reducer>::tile_bytes));
  } else {
    heads =
        row_heads<mask, rows_type::row_items>(task.row_length, first_row * rows_type::row_items);
  }
  const bool any_heads = __any_sync(all_lanes, static_cast<int>(heads != 0)) != 0;
  rows.finish_load();
  if (task.input.contiguous() && (!ByOffsets || first + prefetch_items >= items.begin))
    prefetch_items_at<Item, rows_type::warp_items>(task.input.data, first + prefetch_items,
                                                   items.end);

  const carried<state> identity{reducer.identity(), false};
  carried<state> row{reducer.identity(), heads != 0};
  if (rows.lane_has_items()) {
    row.state = any_heads ? walk_row<false, true>(rows, reducer, row.state, heads, false)
                          : walk_row<false, false>(rows, reducer, row.state, heads, false);
  }
  const across_heads<combiner<Reducer>> combine{combiner(reducer)};
  const auto in_tile = block_exclusive_scan(row, combine, identity, warp_totals);
  const state start =
      combine(tiles.before(blockIdx.x, in_tile.total, identity, combine, tile_parts),
              in_tile.prefix)
          .state;
  tiles.leave();

  // The walk that allows for heads also allows for sums that are not finite.
  bool careful = any_heads;
  if constexpr (finishes_finite<Reducer>)
    careful |=
        __all_sync(all_lanes,
                   static_cast<int>(reducer.is_finite(reducer.combine(start, row.state)))) == 0;
  if (rows.lane_has_items()) {
    careful ? walk_row<true, true>(rows, reducer, start, heads, task.exclusive)
            : walk_row<true, false>(rows, reducer, start, heads, task.exclusive);
  }
  rows.store(task.output, task.template output_data<result_of<Reducer>>(), skipped);
}

}  // namespace warpwright::detail::scan

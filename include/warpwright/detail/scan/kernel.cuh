#pragma once

#include <cstdint>

#include <warpwright/detail/core/fold.hpp>
#include <warpwright/detail/scan/column_tile.cuh>
#include <warpwright/detail/scan/column_walk.cuh>
#include <warpwright/detail/scan/line_tile.cuh>

// Scans with a reducer.

namespace warpwright::detail::scan {

/// Takes in one more item, and gives its result.
template <class Reducer, class Item>
__device__ __forceinline__ result_of<Reducer> scan_step(const Reducer& reducer,
                                                        state_of<Reducer>& state, const Item& item,
                                                        bool is_head, bool exclusive) {
  const state_of<Reducer> before = is_head ? reducer.identity() : state;
  state = reducer.combine(before, reducer.lift(item));
  return reducer.finish(exclusive ? before : state);
}

/// A single-pass scan. A block stages a tile in shared memory, where each thread folds one row. The
/// block scans the rows' states and looks back for the total of the earlier tiles. Each thread then
/// runs through its row again, starting from the row's prefix.
template <class Tile, class Reducer, int Blocks>
__global__ void __launch_bounds__(scan_threads, Blocks)
    scan_kernel(const __grid_constant__ typename Tile::plan plan,
                const __grid_constant__ Reducer reducer) {
  __shared__ typename Tile::shared_memory shared;
  Tile tile(plan);
  if (!tile.exists()) return plan.tree.leave(plan.tree.arrive());
  tile.load();

  state_of<Reducer> state = reducer.identity();
  tile.walk([&](const auto& item, bool is_head) {
    state = reducer.combine(is_head ? reducer.identity() : state, reducer.lift(item));
  });
  state = tile.start(state, combiner(reducer), reducer.identity(), shared,
                     [](int /*column*/, const state_of<Reducer>& /*node*/) {});
  const unsigned arrival = plan.tree.arrive();

  tile.walk([&](const auto& item, bool is_head) {
    return scan_step(reducer, state, item, is_head, plan.task.exclusive);
  });
  tile.store();
  plan.tree.leave(arrival);
}

template <class Item, class Reducer>
__global__ void __launch_bounds__(column_walk_threads)
    column_walk_kernel(const __grid_constant__ scan_task task,
                       const __grid_constant__ Reducer reducer) {
  state_of<Reducer> state = reducer.identity();
  walk_column<Item, result_of<Reducer>>(task, task.by_columns.rows, [&](const Item& item) {
    return scan_step(reducer, state, item, false, task.exclusive);
  });
}

/// What `launch_scan` needs to know of a family of kernels.
template <class Item, class Reducer>
struct reducer_kernels {
  using state = state_of<Reducer>;
  /// A thread's part in the look-back costs as much as some 30 items do.
  static constexpr bool lengthens_rows =
      order_free<Reducer> && sizeof(Item) < sizeof(result_of<Reducer>);
  using rows = std::conditional_t<lengthens_rows,
                                  staged_rows<Item, result_of<Reducer>, 17, 2 * scan_row_bytes>,
                                  staged_rows<Item, result_of<Reducer>>>;
  using short_rows = std::conditional_t<order_free<Reducer>, shortened<rows>, rows>;

  /// Whether tiles may shrink to spread a short scan over the GPU, or to fit several in a small
  /// shared memory.
  static constexpr bool may_regroup = order_free<Reducer>;
  static constexpr int linked_columns = max_linked_columns;
  /// Scratch for each node of the tree, beyond the node itself.
  static constexpr int note_bytes = 0;

  Reducer reducer;

  /// As many blocks as Hopper's shared memory holds, or 2 if a large state needs more registers. A
  /// scan by offsets also stores a bit for each item, so one block fewer fits.
  template <class Tile>
  static auto for_tiles() {
    constexpr bool is_plain = std::is_same_v<Tile, line_tile<rows, state, false>>;
    constexpr int blocks = lengthens_rows ? 3 : 5 + int{is_plain};
    return scan_kernel<Tile, Reducer, (sizeof(state) > 8 ? 2 : blocks)>;
  }
  static auto for_column_walks() { return column_walk_kernel<Item, Reducer>; }

  /// The last argument of each kernel.
  const Reducer& argument(void* /*notes*/) const { return reducer; }
};

}  // namespace warpwright::detail::scan

#pragma once

#include <cstdint>

#include <warpwright/detail/core/fold.hpp>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>
#include <warpwright/detail/segmented/slices.hpp>
#include <warpwright/detail/segmented/team.cuh>

// How a team of lanes folds a slice, each lane into a state of its own. Combining the states in
// member order keeps item order for any reducer that needs it. The whole warp calls these
// functions, and loops run as long as any lane needs, because lanes that left early would be slow
// to reconverge.

namespace warpwright::detail::segmented {

/// The rows `first + i * step`, for `i` below `count`, that fall to one member.
struct row_share {
  int first;
  int step;
  int count;
};

template <class Reducer>
__device__ row_share share_of(int rows, team lanes) {
  const int most = divide_up(rows, lanes.size);
  if constexpr (commutative<Reducer>) {
    return {lanes.member, lanes.size,
            lanes.member + ((most - 1) * lanes.size) < rows ? most : most - 1};
  } else {
    return {lanes.member * most, 1, smaller(most, rows - (lanes.member * most))};
  }
}

/// The states of neighbouring columns.
template <class State, int Columns>
struct state_row {
  State of[Columns];
};

/// Combines two rows of states, column by column.
template <class Reducer>
struct row_combiner {
  const Reducer& reducer;

  template <int Columns>
  __device__ auto operator()(state_row<state_of<Reducer>, Columns> a,
                             const state_row<state_of<Reducer>, Columns>& b) const {
#pragma unroll
    for (int i = 0; i < Columns; ++i) a.of[i] = reducer.combine(a.of[i], b.of[i]);
    return a;
  }
};

template <class Item, int Columns>
struct alignas(Columns > 1 ? Columns * sizeof(Item) : alignof(Item)) packed_items {
  Item of[Columns];
};

/// Loads the first `rows` entries of `loaded` from rows that are `step` items apart, and advances
/// `items` by `Rows` steps.
template <class Item, int Columns, int Rows>
__device__ void load_rows(packed_items<Item, Columns> (&loaded)[Rows], const Item*& items,
                          std::int64_t step, int rows, int columns, std::int64_t column_stride,
                          bool packed) {
  if (Columns == 1 || packed) {
#pragma unroll
    for (int i = 0; i < Rows; ++i, items += step) {
      if (i < rows) loaded[i] = *reinterpret_cast<const packed_items<Item, Columns>*>(items);
    }
  } else {
#pragma unroll
    for (int i = 0; i < Rows; ++i, items += step) {
#pragma unroll
      for (int j = 0; j < Columns; ++j) {
        if (i < rows && j < columns) loaded[i].of[j] = items[j * column_stride];
      }
    }
  }
}

/// Folds a share of the rows that start at `items`. The first row has index `first_index`. Only
/// `columns` of the `Columns` columns exist. With `packed`, all exist and one aligned load reads
/// them.
template <int Columns, bool LongWalk, class Item, class Reducer>
__device__ auto fold_rows(const Reducer& reducer, const slice_grid& grid, const Item* items,
                          row_share share, std::int64_t first_index, int columns, bool packed) {
  using item_row = packed_items<Item, Columns>;
  // Loads in flight. A long walk down one column has registers for more, and needs them.
  constexpr bool deep =
      LongWalk && Columns == 1 && sizeof(Item) <= 4 && sizeof(state_of<Reducer>) <= 16;
  constexpr int most_rows = LongWalk ? 16 : 8;
  constexpr int unroll = deep ? 24 : larger(smaller<int>(64 / sizeof(item_row), most_rows), 1);
  state_row<state_of<Reducer>, Columns> states;
#pragma unroll
  for (auto& state : states.of) state = reducer.identity();

  const std::int64_t step = share.step * grid.row_stride;
  const int most = __reduce_max_sync(all_lanes, share.count);
  items += share.first * grid.row_stride;
#pragma unroll 1
  for (int done = 0; done < most; done += unroll) {
    item_row loaded[unroll] = {};
    const int left = share.count - done;
    load_rows(loaded, items, step, left, columns, grid.column_stride, packed);

#pragma unroll
    for (int i = 0; i < unroll; ++i) {
      if (Columns > 1 && done + i >= most) break;
      const std::int64_t index = first_index + share.first + ((done + i) * share.step);
#pragma unroll
      for (int j = 0; j < Columns; ++j) {
        if (i < left && j < columns)
          states.of[j] = fold_item(reducer, states.of[j], loaded[i].of[j], index);
      }
    }
  }
  return states;
}

/// Folds a share of `count` items that lie side by side from `offset`.
template <class Item, class Reducer>
__device__ state_of<Reducer> fold_slice(const Reducer& reducer, const slice_grid& grid,
                                        std::int64_t offset, int count, std::int64_t first_index,
                                        team lanes) {
  const Item* items = static_cast<const Item*>(grid.data) + offset;
  return fold_rows<1, false>(reducer, grid, items, share_of<Reducer>(count, lanes), first_index, 1,
                             true)
      .of[0];
}

}  // namespace warpwright::detail::segmented

#pragma once

#include <cstdint>

#include <warpwright/cuda/arch/memory.cuh>
#include <warpwright/cuda/arch/warp.cuh>
#include <warpwright/detail/fold.hpp>
#include <warpwright/detail/slices.hpp>

// How a team of lanes folds a slice, each lane to a state of its own. Combined in member order,
// those keep item order wherever the reducer needs it kept.

namespace warpwright::detail {

/// A lane's place among the lanes that share a slice.
struct team {
  int member;
  int size;
};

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

/// A built-in reducer whose result no grouping of its items can change.
template <class Reducer>
concept order_free = Reducer::order_free;

/// The states of neighbouring columns.
template <class State, int Columns>
struct state_row {
  State of[Columns];
};

/// The columns that one lane takes: as many as a vector holds and registers allow.
template <class Item, class State>
inline constexpr int columns_per_lane = [] {
  const bool packs = sizeof(Item) <= 8 && vector_bytes % sizeof(Item) == 0;
  return packs && sizeof(State) <= 24 ? smaller<int>(4, vector_bytes / sizeof(Item)) : 1;
}();

/// Folds a share of the rows that start at `items`, whose first has index `first_index`. Only
/// `columns` of the `Columns` exist; with `packed` they all do, and one aligned load gets them.
template <int Columns, class Item, class Reducer>
__device__ auto fold_rows(const Reducer& reducer, const slice_grid& grid, const Item* items,
                          row_share share, std::int64_t first_index, int columns, bool packed) {
  struct alignas(Columns > 1 ? Columns * sizeof(Item) : alignof(Item)) item_row {
    Item of[Columns];
  };
  constexpr int unroll = larger(smaller<int>(64 / sizeof(item_row), 8), 1);
  state_row<state_of<Reducer>, Columns> states;
#pragma unroll
  for (auto& state : states.of) state = reducer.identity();

  const std::int64_t step = share.step * grid.row_stride;
  items += share.first * grid.row_stride;
#pragma unroll 1
  for (int done = 0; done < share.count; done += unroll) {
    item_row loaded[unroll] = {};
#pragma unroll
    for (int i = 0; i < unroll; ++i, items += step) {
      if (done + i >= share.count) continue;
      if (Columns == 1 || packed) {
        loaded[i] = *reinterpret_cast<const item_row*>(items);
      } else {
        // A column that does not exist repeats the last, and its state is thrown away.
#pragma unroll
        for (int j = 0; j < Columns; ++j)
          loaded[i].of[j] = items[smaller(j, columns - 1) * grid.column_stride];
      }
    }
#pragma unroll
    for (int i = 0; i < unroll; ++i) {
      if (done + i >= share.count) break;
      const std::int64_t index = first_index + share.first + ((done + i) * share.step);
#pragma unroll
      for (int j = 0; j < Columns; ++j)
        states.of[j] = fold_item(reducer, states.of[j], loaded[i].of[j], index);
    }
  }
  return states;
}

/// Folds the items of a vector that lie in `[0, count)`, where its first is at `first`.
template <class Item, class Reducer>
__device__ state_of<Reducer> fold_vector(const Reducer& reducer, state_of<Reducer> state,
                                         uint4 vector, int first, int count,
                                         std::int64_t first_index) {
  constexpr int length = vector_bytes / sizeof(Item);
  Item items[length];
  memcpy(static_cast<void*>(items), &vector, vector_bytes);
#pragma unroll
  for (int i = 0; i < length; ++i) {
    const bool inside = static_cast<unsigned>(first + i) < static_cast<unsigned>(count);
    if constexpr (requires { Reducer::ignores_zeros; }) {
      state = fold_item(reducer, state, inside ? items[i] : Item{}, 0);
    } else if (inside) {
      state = fold_item(reducer, state, items[i], first_index + first + i);
    }
  }
  return state;
}

/// Folds a share of the aligned vectors that the slice touches, masking what lies outside it.
template <class Item, class Reducer>
__device__ state_of<Reducer> fold_vectors(const Reducer& reducer, const slice_grid& grid,
                                          std::int64_t offset, int count, std::int64_t first_index,
                                          team lanes) {
  constexpr int length = vector_bytes / sizeof(Item);
  constexpr int unroll = sizeof(Item) == 1 || sizeof(state_of<Reducer>) > 24 ? 2 : 4;
  const Item* items = static_cast<const Item*>(grid.data) + offset;
  state_of<Reducer> state = reducer.identity();

  // A vector must not reach past either end of the array, so the items there go one by one.
  if (offset < grid.span.lowest + length || offset + count > grid.span.highest - length) {
    const int head = smaller(count, length);
    const int tail = smaller(count - head, length);
#pragma unroll 1
    for (int i = lanes.member; i < head + tail; i += lanes.size) {
      const int place = i < head ? i : count - 1 - (i - head);
      state = fold_item(reducer, state, items[place], first_index + place);
    }
    items += head;
    first_index += head;
    count -= head + tail;
  }

  const auto skipped =
      static_cast<int>(reinterpret_cast<std::uintptr_t>(items) % vector_bytes / sizeof(Item));
  const int vectors = count == 0 ? 0 : divide_up<unsigned>(skipped + count, length);
  const auto* aligned = reinterpret_cast<const uint4*>(items - skipped);
#pragma unroll 1
  for (int next = lanes.member; next < vectors; next += unroll * lanes.size) {
    uint4 loaded[unroll];
#pragma unroll
    for (int i = 0; i < unroll; ++i) {
      if (next + (i * lanes.size) < vectors) loaded[i] = __ldg(aligned + next + (i * lanes.size));
    }
#pragma unroll
    for (int i = 0; i < unroll; ++i) {
      const int vector = next + (i * lanes.size);
      if (vector >= vectors) break;
      state = fold_vector<Item>(reducer, state, loaded[i], (vector * length) - skipped, count,
                                first_index);
    }
  }
  return state;
}

/// Folds a share of `count` items that lie side by side from `offset`. Vectors group items by their
/// address, so they serve only reducers that never round.
template <class Item, class Reducer>
__device__ state_of<Reducer> fold_slice(const Reducer& reducer, const slice_grid& grid,
                                        std::int64_t offset, int count, std::int64_t first_index,
                                        team lanes) {
  if constexpr (order_free<Reducer>) {
    return fold_vectors<Item>(reducer, grid, offset, count, first_index, lanes);
  } else {
    const Item* items = static_cast<const Item*>(grid.data) + offset;
    return fold_rows<1>(reducer, grid, items, share_of<Reducer>(count, lanes), first_index, 1, true)
        .of[0];
  }
}

/// Combines a team's values in member order, into member 0. Members are `spacing` lanes apart, and
/// the whole warp calls this.
template <class T, class Combine>
__device__ T team_reduce(T value, Combine combine, team lanes, int spacing = 1) {
#pragma unroll 1
  for (int distance = 1; distance < lanes.size; distance *= 2) {
    const T later = shuffle_down(value, distance * spacing);
    if (lanes.member + distance < lanes.size) value = combine(value, later);
  }
  return value;
}

}  // namespace warpwright::detail

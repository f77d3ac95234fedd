#pragma once

#include <cstdint>
#include <type_traits>

#include <warpwright/detail/core/fold.hpp>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>
#include <warpwright/detail/segmented/slices.hpp>

// How a team of lanes folds a slice, each lane into a state of its own. Combining the states in
// member order keeps item order for any reducer that needs it. The whole warp calls these
// functions, and loops run as long as any lane needs, because lanes that left early would be slow
// to reconverge.

namespace warpwright::detail::segmented {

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

/// Converts the states that lanes folded with `LaneReducer` to states of `Reducer`.
template <class LaneReducer, class Reducer, int Columns>
__device__ auto adopted(const Reducer& reducer,
                        const state_row<state_of<LaneReducer>, Columns>& shares) {
  if constexpr (std::is_same_v<LaneReducer, Reducer>) {
    return shares;
  } else {
    static_assert(adopts_from<Reducer, LaneReducer>);
    state_row<state_of<Reducer>, Columns> totals;
#pragma unroll
    for (int i = 0; i < Columns; ++i) totals.of[i] = reducer.adopt(shares.of[i]);
    return totals;
  }
}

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
        if (ignores_zeros<Reducer> || (i < left && j < columns))
          states.of[j] = fold_item(reducer, states.of[j], loaded[i].of[j], index);
      }
    }
  }
  return states;
}

/// Folds the items of a vector whose indices lie in `[0, count)`; the vector starts at index
/// `first`. Unless `cut` is set, either all its items are in range or the vector is all zeros.
template <class Item, class Reducer>
__device__ state_of<Reducer> fold_vector(const Reducer& reducer, state_of<Reducer> state,
                                         uint4 vector, bool cut, int first, int count,
                                         std::int64_t first_index) {
  constexpr int length = vector_bytes / sizeof(Item);
  const auto inside = [&](int i) {
    return static_cast<unsigned>(first + i) < static_cast<unsigned>(count);
  };
  if (ignores_zeros<Reducer> && cut) {
    Item masked[length];
    memcpy(static_cast<void*>(masked), &vector, vector_bytes);
#pragma unroll
    for (int i = 0; i < length; ++i) masked[i] = inside(i) ? masked[i] : Item{};
    memcpy(&vector, masked, vector_bytes);
  }
  Item items[length];
  memcpy(static_cast<void*>(items), &vector, vector_bytes);
#pragma unroll
  for (int i = 0; i < length; ++i) {
    if (ignores_zeros<Reducer> || inside(i))
      state = fold_item(reducer, state, items[i], first_index + first + i);
  }
  return state;
}

/// Folds a share of the aligned vectors that the slice touches, masking what lies outside it.
template <class Item, class Reducer>
__device__ state_of<Reducer> fold_vectors(const Reducer& reducer, const slice_grid& grid,
                                          std::int64_t offset, int count, std::int64_t first_index,
                                          team lanes, bool near_an_end) {
  constexpr int length = vector_bytes / sizeof(Item);
  constexpr int unroll = sizeof(Item) == 1 || sizeof(state_of<Reducer>) > 24 ? 2 : 4;
  const Item* items = static_cast<const Item*>(grid.data) + offset;
  state_of<Reducer> state = reducer.identity();

  if (near_an_end) {
    const int head = smaller(count, length);
    const int tail = smaller(count - head, length);
#pragma unroll 1
    for (int i = lanes.member; i - lanes.member < 2 * length; i += lanes.size) {
      const int place = i < head ? i : count - 1 - (i - head);
      if (i < head + tail) state = fold_item(reducer, state, items[place], first_index + place);
    }
    items += head;
    first_index += head;
    count -= head + tail;
  }

  const auto skipped =
      static_cast<int>(reinterpret_cast<std::uintptr_t>(items) % vector_bytes / sizeof(Item));
  const int vectors = count == 0 ? 0 : divide_up<unsigned>(skipped + count, length);
  const int most = __reduce_max_sync(all_lanes, vectors);
  const bool ragged = vectors > 0 && vectors * length != count;
  const uint4* next = reinterpret_cast<const uint4*>(items - skipped) + lanes.member;
#pragma unroll 1
  for (int done = 0; done < most; done += unroll * lanes.size, next += unroll * lanes.size) {
    uint4 loaded[unroll] = {};
#pragma unroll
    for (int i = 0; i < unroll; ++i) {
      if (done + lanes.member + (i * lanes.size) < vectors)
        loaded[i] = __ldg(next + (i * lanes.size));
    }
    const bool cut =
        __any_sync(all_lanes,
                   static_cast<int>(ragged &&
                                    (done == 0 || done + (unroll * lanes.size) >= vectors))) != 0;
#pragma unroll
    for (int i = 0; i < unroll; ++i) {
      if (done + (i * lanes.size) >= most) break;
      const int first = ((done + lanes.member + (i * lanes.size)) * length) - skipped;
      state = fold_vector<Item>(reducer, state, loaded[i], cut, first, count, first_index);
    }
  }
  return state;
}

/// Whether a vector of any lane's slice might reach past an end of the array. The items at the
/// slices' ends then go one by one.
template <class Item>
__device__ bool any_near_an_end(const slice_grid& grid, std::int64_t offset, int count) {
  constexpr int reach = vector_bytes / sizeof(Item);
  return __any_sync(all_lanes, static_cast<int>(count > 0 &&
                                                (offset < grid.span.lowest + reach ||
                                                 offset + count > grid.span.highest - reach))) != 0;
}

/// Folds a share of `count` items that lie side by side from `offset`. Vectors group items by their
/// address, so they serve only reducers that never round.
template <class Item, class Reducer>
__device__ state_of<Reducer> fold_slice(const Reducer& reducer, const slice_grid& grid,
                                        std::int64_t offset, int count, std::int64_t first_index,
                                        team lanes, bool near_an_end) {
  if constexpr (order_free<Reducer>) {
    return fold_vectors<Item>(reducer, grid, offset, count, first_index, lanes, near_an_end);
  } else {
    const Item* items = static_cast<const Item*>(grid.data) + offset;
    return fold_rows<1, false>(reducer, grid, items, share_of<Reducer>(count, lanes), first_index,
                               1, true)
        .of[0];
  }
}

/// Combines a team's values in member order, into member 0. Members are `spacing` lanes apart, and
/// the whole warp calls this.
template <bool PowerOfTwo, class T, class Combine>
__device__ T team_reduce(T value, Combine combine, team lanes, int spacing = 1) {
#pragma unroll 1
  for (int distance = 1; distance < lanes.size; distance *= 2) {
    const T later = shuffle_down(value, distance * spacing);
    if (PowerOfTwo || lanes.member + distance < lanes.size) value = combine(value, later);
  }
  return value;
}

}  // namespace warpwright::detail::segmented

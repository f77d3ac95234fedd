#pragma once

#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/ptx/warp.cuh>

// A bitonic sorting network for teams of lanes, each lane with eight items in registers (Batcher,
// "Sorting networks and their applications", 1968).

namespace warpwright::detail::sort::gpu {

inline constexpr int lane_items = 8;

template <class Item>
__device__ __forceinline__ void put_in_order(Item& low, Item& high) {
  const Item least = smaller(low, high);
  high = high < low ? low : high;
  low = least;
}

/// Orders items `gap` apart, for each gap from 4 down.
template <class Item>
__device__ __forceinline__ void merge_in_lane(Item (&items)[lane_items]) {
#pragma unroll
  for (int gap = lane_items / 2; gap > 0; gap /= 2) {
#pragma unroll
    for (int i = 0; i < lane_items; ++i) {
      if ((i & gap) == 0) put_in_order(items[i], items[i + gap]);
    }
  }
}

/// Batcher's odd-even merge sort, which needs the fewest steps that eight items can.
template <class Item>
__device__ __forceinline__ void sort_in_lane(Item (&items)[lane_items]) {
  constexpr int pairs[][2] = {{0, 1}, {2, 3}, {4, 5}, {6, 7}, {0, 2}, {1, 3}, {4, 6},
                              {5, 7}, {1, 2}, {5, 6}, {0, 4}, {1, 5}, {2, 6}, {3, 7},
                              {2, 4}, {3, 5}, {1, 2}, {3, 4}, {5, 6}};
#pragma unroll
  for (const auto& pair : pairs) put_in_order(items[pair[0]], items[pair[1]]);
}

template <class Item>
__device__ __forceinline__ Item keep(bool lower, const Item& own, const Item& other) {
  if constexpr (sizeof(Item) == 4) {
    return lower ? min(own, other) : max(own, other);
  } else {
    return (other < own) == lower ? other : own;
  }
}

/// Sorts each team's items, in lane order. A team is `team` lanes, a power of two, and starts at a
/// multiple of that size. `widest` is the largest team in the warp. The whole warp must call this.
template <class Item>
__device__ __forceinline__ void sort_in_teams(Item (&items)[lane_items], int team, int widest) {
  const int lane = lane_index();
  sort_in_lane(items);
#pragma unroll 1
  for (int size = 2; size <= widest; size *= 2) {
    // A team that is already sorted runs the same steps, with each lane exchanging with itself.
    const bool merging = size <= team;
    Item mirrored[lane_items];
#pragma unroll
    for (int i = 0; i < lane_items; ++i)
      mirrored[i] = shuffle_xor(items[lane_items - 1 - i], size - 1);
    if (merging) {
#pragma unroll
      for (int i = 0; i < lane_items; ++i)
        items[i] = keep((lane & (size / 2)) == 0, items[i], mirrored[i]);
    }
#pragma unroll 1
    for (int gap = size / 4; gap > 0; gap /= 2) {
#pragma unroll
      for (Item& item : items)
        item = keep((lane & gap) == 0, item, shuffle_xor(item, merging ? gap : 0));
    }
    merge_in_lane(items);
  }
}

}  // namespace warpwright::detail::sort::gpu

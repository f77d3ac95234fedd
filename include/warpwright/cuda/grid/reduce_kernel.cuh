#pragma once

#include <cooperative_groups.h>

#include <cstdint>

#include <warpwright/cuda/block/reduce.cuh>
#include <warpwright/cuda/block/tree_reduce.cuh>
#include <warpwright/cuda/grid/tiles.cuh>
#include <warpwright/reduce_options.hpp>
#include <warpwright/reducer.hpp>

namespace warpwright::detail {

template <class Item, class Reducer>
struct reduce_arguments {
  item_source<Item> source;
  Reducer reducer;
  result_of<Reducer>* output;
  /// One for each of the `partial_count` blocks that read the input.
  state_of<Reducer>* partials;
  int partial_count;
  /// Counts the finished blocks of `single_pass`. Zero before and after.
  unsigned* ticket;
  strategy how;
  /// This launch is the second of two, and only merges the partials.
  bool second_pass;
};

WARPWRIGHT_HOST_DEVICE constexpr bool is_two_pass(strategy how) {
  return how == strategy::two_pass_tree || how == strategy::two_pass_shuffle ||
         how == strategy::two_pass_unrolled;
}

template <class Reducer>
__device__ auto combiner(const Reducer& reducer) {
  using state = state_of<Reducer>;
  return [&reducer](const state& a, const state& b) -> state { return reducer.combine(a, b); };
}

template <class Reducer, class Item>
__device__ state_of<Reducer> fold_item(const Reducer& reducer, const state_of<Reducer>& state,
                                       const Item& item, std::int64_t index) {
  if constexpr (lifts_with_index<Reducer, Item>) {
    return reducer.combine(state, reducer.lift(item, index));
  } else {
    return reducer.combine(state, reducer.lift(item));
  }
}

/// Built-in reducers may have a `fold_run` that is quicker than going item by item.
template <class Reducer, class Run>
__device__ state_of<Reducer> fold_run(const Reducer& reducer, state_of<Reducer> state,
                                      const Run& run, std::int64_t first_index) {
  if constexpr (requires { reducer.fold_run(state, run.items, first_index); }) {
    return reducer.fold_run(state, run.items, first_index);
  } else {
#pragma unroll
    for (int i = 0; i < Run::length; ++i) {
      state = fold_item(reducer, state, run.items[i], first_index + i);
    }
    return state;
  }
}

/// Folds a lane's share of a tile, leaving out the positions that lie outside the source.
template <class Item, class Reducer, class Tile>
__device__ state_of<Reducer> fold_tile(const Reducer& reducer, state_of<Reducer> state,
                                       const item_source<Item>& source, const Tile& tile,
                                       std::int64_t tile_index) {
  constexpr int length = Tile::run_type::length;
  if (source.holds(tile_index * Tile::warp_items, Tile::warp_items)) {
#pragma unroll
    for (int i = 0; i < Tile::runs; ++i) {
      const std::int64_t first_index = Tile::position_of(tile_index, i) - source.begin;
      state = fold_run(reducer, state, tile.run(i), first_index);
    }
    return state;
  }
#pragma unroll
  for (int i = 0; i < Tile::runs; ++i) {
    const std::int64_t first_index = Tile::position_of(tile_index, i) - source.begin;
    const auto begin = static_cast<int>(larger<std::int64_t>(-first_index, 0));
    const auto end =
        static_cast<int>(smaller<std::int64_t>(source.items.count - first_index, length));
    const auto run = tile.run(i);
#pragma unroll
    for (int j = 0; j < length; ++j) {
      if (j >= begin && j < end) state = fold_item(reducer, state, run.items[j], first_index + j);
    }
  }
  return state;
}

/// This thread's share of the input. The threads' states, combined in thread order, keep item
/// order.
template <class Item, class Reducer>
__device__ state_of<Reducer> fold_input(const item_source<Item>& source, const Reducer& reducer) {
  state_of<Reducer> state = reducer.identity();
  tile_reader<Item, !commutative<Reducer>> reader(source);
  reader.for_each([&](const auto& tile, std::int64_t tile_index) {
    if constexpr (commutative<Reducer>) {
      state = fold_tile(reducer, state, source, tile, tile_index);
    } else {
      const auto lane_total = fold_tile(reducer, reducer.identity(), source, tile, tile_index);
      const auto tile_total = warp_reduce(lane_total, combiner(reducer));
      if (lane_index() == 0) state = reducer.combine(state, tile_total);
    }
  });
  return state;
}

/// This thread's stretch of the partials.
template <class Reducer>
__device__ state_of<Reducer> fold_partials(const state_of<Reducer>* partials, int count,
                                           const Reducer& reducer) {
  const int share = divide_up(count, static_cast<int>(blockDim.x));
  const int begin = share * static_cast<int>(threadIdx.x);
  state_of<Reducer> state = reducer.identity();
  for (int i = begin; i < smaller(begin + share, count); ++i) {
    state = reducer.combine(state, partials[i]);
  }
  return state;
}

template <class T, class Combine>
__device__ T reduce_block(strategy how, const T& value, Combine combine) {
  auto* slots = reinterpret_cast<T*>(dynamic_shared());
  switch (how) {
    case strategy::two_pass_tree: return tree_reduce(value, combine, slots);
    case strategy::two_pass_shuffle: return tree_shuffle_reduce(value, combine, slots);
    case strategy::two_pass_unrolled: return unrolled_tree_reduce(value, combine, slots);
    default:
      return block_reduce(value, combine, *reinterpret_cast<block_reduce_storage<T>*>(slots));
  }
}

/// After thread 0 has stored the block's partial: true in the one block that is to merge them, when
/// all are there to read.
__device__ inline bool wait_to_merge(strategy how, unsigned* ticket) {
  if (how == strategy::cooperative) {
    cooperative_groups::this_grid().sync();
    return blockIdx.x == 0;
  }
  if (how != strategy::single_pass) return false;
  bool last = false;
  if (threadIdx.x == 0) {
    __threadfence();  // This block's partial is visible before its ticket is.
    last = atomicInc(ticket, gridDim.x - 1) == gridDim.x - 1;  // The last one wraps it to zero.
    __threadfence();  // The partials of all earlier tickets are visible from here.
  }
  return __syncthreads_or(static_cast<int>(last)) != 0;
}

/// Each block reduces its share of the input to a partial, and one block then reduces the partials
/// in the same way. Strategies differ only in the block's tree and in how that one block learns
/// that its turn has come, so one kernel serves them all.
template <class Item, class Reducer>
__global__ void __launch_bounds__(1024)
    reduce_kernel(const __grid_constant__ reduce_arguments<Item, Reducer> arguments) {
  const Reducer& reducer = arguments.reducer;
  bool merging = arguments.second_pass;
  state_of<Reducer> state = merging ? reducer.identity() : fold_input(arguments.source, reducer);
#pragma unroll 1
  while (true) {
    if (merging) state = fold_partials(arguments.partials, arguments.partial_count, reducer);
    state = reduce_block(arguments.how, state, combiner(reducer));
    if (merging || gridDim.x == 1) break;
    if (threadIdx.x == 0) arguments.partials[blockIdx.x] = state;
    if (!wait_to_merge(arguments.how, arguments.ticket)) return;
    merging = true;
  }
  if (threadIdx.x == 0) *arguments.output = reducer.finish(state);
}

}  // namespace warpwright::detail

#pragma once

#include <cstdint>

#include <warpwright/cuda/block/reduce.cuh>
#include <warpwright/detail/core/fold.hpp>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/reduce/tile_reader.cuh>
#include <warpwright/detail/reduce/tree_reduce.cuh>
#include <warpwright/reduce_options.hpp>
#include <warpwright/reducer.hpp>

namespace warpwright::detail::reduce {

template <class Item, class Reducer>
struct reduce_arguments {
  result_of<Reducer>* output;
  /// One for each of the `partial_count` blocks that read the input.
  state_of<Reducer>* partials;
  int partial_count;
  /// Counts the finished blocks of a single launch. Zero before and after.
  unsigned* ticket;
  strategy how;
  /// This launch is the second of two, and only merges the partials.
  bool second_pass;
  Reducer reducer;
  /// The last member, so that all the arguments that a contiguous input needs fall in the first
  /// lines of constant memory.
  item_source<Item> source;
};

WARPWRIGHT_HOST_DEVICE constexpr bool is_two_pass(strategy how) {
  return how == strategy::two_pass_tree || how == strategy::two_pass_shuffle ||
         how == strategy::two_pass_unrolled;
}

/// `state` with a run of a lane's neighbouring items.
template <class Reducer, class Run>
__device__ state_of<Reducer> fold_run(const Reducer& reducer, state_of<Reducer> state,
                                      const Run& run, std::int64_t first_index) {
  if constexpr (folds_runs<Reducer, decltype(run.items)>) {
    return reducer.fold_run(state, run.items, first_index);
  } else {
#pragma unroll
    for (int i = 0; i < Run::length; ++i) {
      state = fold_item(reducer, state, run.items[i], first_index + i);
    }
    return state;
  }
}

/// `fold_run` at an end of the input, where part of the run lies outside its `count` items.
template <class Reducer, class Run>
__device__ state_of<Reducer> fold_cut_run(const Reducer& reducer, state_of<Reducer> state,
                                          const Run& run, std::int64_t first_index,
                                          std::int64_t count) {
  const auto begin = static_cast<int>(larger<std::int64_t>(-first_index, 0));
  const auto end = static_cast<int>(smaller<std::int64_t>(count - first_index, Run::length));
#pragma unroll
  for (int i = 0; i < Run::length; ++i) {
    if (i >= begin && i < end) state = fold_item(reducer, state, run.items[i], first_index + i);
  }
  return state;
}

/// Folds a tile into the warp's states, given `fold(state, run)` for each of a lane's runs.
template <int Runs, class Reducer, class Fold>
__device__ state_of<Reducer> fold_tile(const Reducer& reducer, state_of<Reducer> state, Fold fold) {
  if constexpr (commutative<Reducer>) {
#pragma unroll
    for (int run = 0; run < Runs; ++run) state = fold(state, run);
  } else {
    const auto total = warp_reduce_rows<Runs>(
        [&](int run) { return fold(reducer.identity(), run); }, combiner(reducer));
    if (lane_index() == 0) state = reducer.combine(state, total);
  }
  return state;
}

/// This thread's share of the input. Combined in thread order, the states keep item order.
template <class Item, class Reducer>
__device__ state_of<Reducer> fold_input(const item_source<Item>& source, const Reducer& reducer) {
  using tile_type = lane_tile<Item>;
  using state_type = state_of<Reducer>;
  state_type state = reducer.identity();
  tile_reader<Item, !commutative<Reducer>> reader(source);
  reader.for_each([&](const tile_type& tile, std::int64_t tile_index) {
    const auto first_index = [&](int run) {
      return tile_type::position_of(tile_index, run) - source.begin;
    };
    if (source.holds(tile_index * tile_type::warp_items, tile_type::warp_items)) {
      state = fold_tile<tile_type::runs>(reducer, state, [&](const state_type& before, int run) {
        return fold_run(reducer, before, tile.run(run), first_index(run));
      });
    } else {
      state = fold_tile<tile_type::runs>(reducer, state, [&](const state_type& before, int run) {
        return fold_cut_run(reducer, before, tile.run(run), first_index(run), source.items.count);
      });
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
    default: return block_reduce(value, combine, *reinterpret_cast<block_storage<T>*>(slots));
  }
}

/// Called after thread 0 has stored the block's partial. Returns true in the one block that merges
/// the partials, once every partial is ready to read.
__device__ inline bool wait_to_merge(strategy how, unsigned* ticket) {
  if (is_two_pass(how)) return false;
  bool last = false;
  if (threadIdx.x == 0) {
    last = arrives_last(ticket, gridDim.x);
    if (how == strategy::cooperative) {
      // A grid sync at which only block 0, which merges, waits. The cooperative launch guarantees
      // that all blocks run at once. <cooperative_groups.h> would add seconds to each user's build.
      last = blockIdx.x == 0;
      while (last && *static_cast<volatile unsigned*>(ticket) != 0) {
      }
      __threadfence();  // The partials of all blocks are visible from here.
    }
  }
  // Thread 0's arrival comes before any thread reads the partials, and the block is done with its
  // shared slots before the merge uses them again.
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

}  // namespace warpwright::detail::reduce

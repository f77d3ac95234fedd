#pragma once

#include <warpwright/detail/segmented/launch.cuh>

#include "reduce/segmented/call.hpp"
#include "reduce/segmented/cuda/redo.cuh"
#include "reduce/segmented/cuda/windowed_sums.cuh"

namespace warpwright::detail::segmented::gpu {

template <class ShortReducer, class LongReducer>
struct writing_result {
  ShortReducer for_short;
  LongReducer for_long;
  segment_output output;
  redo_list redo;

  template <class State>
  __device__ void operator()(const State& state, std::int64_t index, std::int64_t count) const {
    bool decided = true;
    if constexpr (std::is_same_v<State, state_of<ShortReducer>>) {
      decided = write_result(for_short, state, index, count, output);
    } else {
      decided = write_result(for_long, state, index, count, output);
    }
    if (!decided) redo.add(index, count);
  }
};

template <reducer_kind Kind>
void reduce_segments(const segmented_call& call) {
  constexpr bool estimates = Kind == reducer_kind::float_sum || Kind == reducer_kind::moments;
  const segment_table& table = tables_of(call.ctx).segmented;
  with_reducers<Kind>(call.output, [&]<class Item, class Short, class Long>(const Short& for_short,
                                                                            const Long& for_long) {
    redo_list redo = estimates ? redo_list::plan(call) : redo_list{};
    const segmented_launch<Item, Short, Long> launch(
        call.ctx, call.name(), call.grid, table, estimates ? redo.scratch() : scratch_request{});
    if (launch.measuring()) return;
    redo.count = launch.template extra_zeroed<redo_list::counts>();
    redo.entries = launch.template extra_data<std::int64_t>();
    const auto start_windows = [&]<class Emit>(const segment_arguments<Short, Emit>& arguments,
                                               int run) {
      launch.start(windowed_sums_kernel<Item, Emit>,
                   {.warps = divide_up<std::int64_t>(call.grid.segments, run),
                    .waves = table.many_waves,
                    .threads = window_threads},
                   arguments, run);
    };
    launch.run(for_short, for_long,
               writing_result<Short, Long>{for_short, for_long, call.output, redo}, start_windows);
    if (estimates) redo_undecided(call, redo);
  });
}

}  // namespace warpwright::detail::segmented::gpu

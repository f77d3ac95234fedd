// Users' own reducers. A build without CUDA compiles this file as C++.

#ifdef __CUDACC__
#include <warpwright/cuda/reduce.cuh>
#else
#include <warpwright/reduce_custom.hpp>
#endif

#include "cli/bench/cases/reducers.hpp"
#include "cli/bench/peers/reduce.hpp"
#include "cli/bench/small_result.hpp"
#include "cli/bench/workload.hpp"
#include "reference/stretches.hpp"

namespace warpwright::cli::bench {
namespace {

/// The reducer's items are the f32 data's bytes, and its result is compared word by word.
template <class Reducer>
contest prepare(workload& work, const data_spec& spec) {
  using item = typename Reducer::item;
  using state = state_of<Reducer>;
  const context ctx = work.ctx();
  const auto data = work.data(spec);
  const std::span<const item> items = data->host.items<const item>();

  const Reducer reducer;
  const auto fold = [&](std::int64_t begin, std::int64_t end) {
    state part = reducer.identity();
    for (std::int64_t i = begin; i < end; ++i) part = reducer.combine(part, reducer.lift(items[i]));
    return part;
  };
  state total = reducer.identity();
  for (const state& part : reference::map_stretches(std::ssize(items), fold))
    total = reducer.combine(total, part);
  std::vector<reference::scalar> wanted;
  for (std::size_t byte = 0; byte < sizeof(state); byte += 4) {
    wanted.push_back(reference::scalar::at(dtype::u32, reinterpret_cast<char*>(&total) + byte));
  }
  const small_result result(ctx, wanted);

  const typed_view<const item> input{static_cast<const item*>(data->device.view().data),
                                     std::ssize(items), ctx.kind()};
  const typed_view<state> output{static_cast<state*>(result.view().data), 1, ctx.kind()};
  contest entrants;
  entrants.ours = result.entrant(
      "ours", [ctx, data, input, output, reducer] { reduce(ctx, input, output, reducer); });
  entrants.work.bytes = static_cast<double>(items.size_bytes() + sizeof(state));
  if constexpr (has_cuda && !std::is_same_v<Reducer, rolling_hash>) {  // CUB does not keep order.
    if (work.on_gpu()) {
      if (const auto peer = peers::cub_custom(ctx, input, output.data, reducer)) {
        entrants.peer = result.entrant(peer->name, peer->run);
      }
    }
  }
  return entrants;
}

std::vector<row> rows(workload& work) {
  const data_spec spec{dtype::f32, work.size()};
  // The boxes' comparisons are not associative on a NaN, which a user's data may hold.
  if (!work.admits(spec) || work.from_file()) return {};
  const std::string label = work.label(spec);
  return {{"custom_range/" + label, [&work, spec] { return prepare<bounding_box<1>>(work, spec); }},
          {"custom_box3/" + label, [&work, spec] { return prepare<bounding_box<3>>(work, spec); }},
          {"custom_ordered/" + label, [&work, spec] { return prepare<rolling_hash>(work, spec); }}};
}

const family registered("reduce", rows);

}  // namespace
}  // namespace warpwright::cli::bench

// Sums by offsets, of rows, of columns and of groups of rows; and those of the tensor cores.

#include <fmt/core.h>

#include <warpwright/segmented_reduce.hpp>

#include "cli/bench/cases/tensor_core_cases.hpp"
#include "cli/bench/cut_data.hpp"
#include "cli/bench/large_result.hpp"
#include "cli/bench/peers/segmented.hpp"
#include "reference/segment_shapes.hpp"

namespace warpwright::cli::bench {
namespace {

using reference::distribution;

contender sum_of(const context& ctx, const cut_data& work, const large_result& result,
                 strategy how) {
  const auto run = [=] {
    if (!work.cut) return reduce(ctx, work.input, result.view(), op::sum, {.strategy = how});
    segmented_reduce(ctx, work.input, *work.cut, result.view(), op::sum, {.strategy = how});
  };
  return result.entrant("our default", run, [work, how](const reference::dense_array& sums) {
    return reference::compare_sums(work.data->host, *work.slices, sums, how == strategy::automatic);
  });
}

std::optional<peers::peer> peer_for(const context& ctx, const cut_data& work,
                                    const output_view& sums) {
  if (work.input.type != dtype::f32 || work.slices->columns != 1 || !work.cut) return std::nullopt;
  if constexpr (has_cuda) {
    if (ctx.kind() == device_kind::cuda)
      return peers::cub_segment_sums(ctx, work.input, *work.cut, work.longest_segment(), sums);
  }
  return peers::cpu_segment_sums(ctx, work.input, *work.cut, sums);
}

contest prepare(const context& ctx, const cut_data& work, strategy how = strategy::automatic) {
  const large_result result(ctx, result_dtype(op::sum, work.input.type), work.slices->slices());
  contest entrants;
  entrants.ours = sum_of(ctx, work, result, how);
  if (how != strategy::automatic) {
    entrants.peer = sum_of(ctx, work, result, strategy::automatic);
  } else if (const auto peer = peer_for(ctx, work, result.view())) {
    entrants.peer =
        result.entrant(peer->name, peer->run, [work](const reference::dense_array& sums) {
          return reference::compare_sums(work.data->host, *work.slices, sums, false);
        });
  }
  entrants.work.bytes = work.bytes() + static_cast<double>(result.bytes());
  return entrants;
}

void add_ragged(std::vector<row>& list, workload& work, const data_spec& spec) {
  for (const reference::segment_shape& shape : reference::standard_shapes()) {
    list.push_back({fmt::format("offsets/{}/{}", shape.name(), work.label(spec)),
                    [&work, spec, shape] {
                      return prepare(work.ctx(), cut_data::ragged(work.ctx(), work.data(spec),
                                                                  {shape.offsets(spec.count)}));
                    },
                    fmt::format("sums by offsets, {}", work.label(spec))});
  }
}

void add_matrices(std::vector<row>& list, workload& work, const data_spec& spec) {
  std::vector<std::int64_t> widths{100};
  if (work.full())
    widths = {4,    5,    16,   17,   33,    64,    100,           256,
              1023, 1024, 1025, 4096, 65536, 65537, (1 << 22) - 1, 1 << 22};
  for (const int along : {1, 0}) {
    for (const std::int64_t width : widths) {
      if (width > spec.count) continue;
      list.push_back(
          {fmt::format("{}/{}/{}", along == 1 ? "rows" : "columns", width, work.label(spec)),
           [&work, spec, width, along] {
             return prepare(work.ctx(), cut_data::matrix(work.data(spec), width, along));
           },
           along == 1 && work.full() ? "row sums" : ""});
    }
  }
}

/// A graph's feature vectors, summed over neighbourhoods whose sizes follow a power law. By default
/// there are 2^21 of those on a GPU, in about 8 GB.
void add_groups(std::vector<row>& list, workload& work, data_spec spec) {
  constexpr std::int64_t width = 100;
  const std::int64_t groups =
      work.chosen_size() ? INT64_MAX : std::int64_t{1} << (work.on_gpu() ? 21 : 16);
  const std::int64_t most_rows = work.chosen_size().value_or(layout::max_size) / width;
  if (most_rows == 0) return;
  const auto offsets =
      reference::segment_shape{reference::segment_shape::kind::pareto}.offsets(most_rows, groups);
  spec.count = work.chosen_size().value_or(offsets.back() * width);
  list.push_back({fmt::format("groups/{}x{}/{}", offsets.size() - 1, width, work.label(spec)),
                  [&work, spec, offsets] {
                    return prepare(work.ctx(),
                                   cut_data::ragged(work.ctx(), work.data(spec), {offsets, width}));
                  }});
}

void add_tensor_cores(std::vector<row>& list, workload& work, const data_spec& spec) {
  for (const tensor_core_case& each : tensor_core_cases(work, spec)) {
    list.push_back({each.name, [&work, spec, each] {
                      return prepare(work.ctx(), each.cut(work.data(spec)), each.how);
                    }});
  }
}

std::vector<row> rows(workload& work) {
  std::vector<row> list;
  add_tensor_cores(list, work, tensor_core_spec(work));
  const data_spec spec{work.chosen_type().value_or(dtype::f32), work.segmented_size()};
  if (work.full()) add_groups(list, work, spec);
  if (const data_spec wide{spec.type, spec.count, distribution::wide};
      work.full() && work.admits(wide))
    add_ragged(list, work, wide);
  add_ragged(list, work, spec);
  add_matrices(list, work, spec);
  return list;
}

const family registered("segmented", rows);

}  // namespace
}  // namespace warpwright::cli::bench

// Running sums of whole arrays, rows, columns and ragged segments; and those of the tensor cores.

#include <fmt/core.h>

#include <warpwright/scan.hpp>

#include "cli/bench/cases/tensor_core_cases.hpp"
#include "cli/bench/cut_data.hpp"
#include "cli/bench/large_result.hpp"
#include "cli/bench/peers/segmented.hpp"
#include "reference/running_sums.hpp"
#include "reference/segment_shapes.hpp"

namespace warpwright::cli::bench {
namespace {

struct variant {
  strategy how = strategy::automatic;
  /// Time it beside CUB's reproducible scan, not its plain one.
  bool reproducible_peer = false;
};

std::optional<peers::peer> peer_for(const context& ctx, const cut_data& work,
                                    const output_view& output, const variant& what) {
  const array_view& input = work.input;
  const bool is_usual = input.type == dtype::f32 || input.type == dtype::i32;
  if constexpr (has_cuda) {
    if (ctx.kind() == device_kind::cuda) {
      if (what.reproducible_peer) return peers::cub_reproducible_scan(ctx, input, output);
      if (!work.cut) return peers::cub_scan(ctx, input, output);
      if (is_usual) return peers::cub_segmented_scan(ctx, input, *work.cut, output);
    }
  }
  if (work.cut || !is_usual) return std::nullopt;
  return peers::cpu_scan(input, output);
}

/// The output has the input's type, so the work is a copy's.
contest prepare(const workload& load, const cut_data& work, const variant& what = {}) {
  const context& ctx = load.ctx();
  const large_result result(ctx, work.input.type, work.input.layout.size());
  const output_view output = result.view(work.input.layout);
  const auto compare = [work,
                        random_data = !load.from_file()](const reference::dense_array& outputs) {
    return reference::compare_scan(work.data->host, *work.slices, outputs, op::sum, false,
                                   random_data);
  };
  const auto scan_by = [&](strategy chosen) {
    const auto run = [=] {
      if (!work.cut) return scan(ctx, work.input, output, {.strategy = chosen});
      segmented_scan(ctx, work.input, *work.cut, output, {.strategy = chosen});
    };
    if (chosen != strategy::automatic || !is_float(work.input.type))
      return result.entrant("our default", run, compare);
    return result.entrant("our default", run, [=](const reference::dense_array& outputs) {
      constexpr std::int64_t exactly_checked = 1 << 20;  // MPFR would take minutes over them all.
      reference::comparison seen = compare(outputs);
      if (seen.wrong < 0)
        seen.wrong = reference::find_misrounded_sum(work.data->host, *work.slices, outputs, false,
                                                    exactly_checked);
      return seen;
    });
  };

  contest entrants;
  entrants.ours = scan_by(what.how);
  if (what.how != strategy::automatic) {
    entrants.peer = scan_by(strategy::automatic);
  } else if (const auto peer = peer_for(ctx, work, output, what)) {
    entrants.peer = result.entrant(peer->name, peer->run, compare);
  }
  entrants.work.bytes = work.bytes() + static_cast<double>(result.bytes());
  entrants.work.copies = true;
  return entrants;
}

/// A scan whose count lies in the device's memory, far below the arrays' length, against the same
/// items with a count that the host knows.
contest prepare_live(const context& ctx, const cut_data& live, std::int64_t bound) {
  const dtype type = live.input.type;
  const std::int64_t count = live.input.layout.size();
  const auto items = std::make_shared<buffer>(ctx, bound * size_of(type));
  items->upload(live.data->host.bytes().data(), count * size_of(type));
  const auto counter = std::make_shared<buffer>(ctx, sizeof(count));
  counter->upload(&count, sizeof(count));
  const large_result result(ctx, type, count, bound);
  const auto compare = [live](const reference::dense_array& outputs) {
    return reference::compare_scan(live.data->host, *live.slices, outputs, op::sum, false, false);
  };

  contest entrants;
  entrants.ours = result.entrant(
      "ours",
      [=] {
        scan(ctx, items->view(type, bound), result.view(bound),
             {.count = counter->view<std::int64_t>(1)});
      },
      compare);
  entrants.peer =
      result.entrant("our known count", [=] { scan(ctx, live.input, result.view()); }, compare);
  entrants.work = {.bytes = 2 * live.bytes(), .copies = true};
  return entrants;
}

void add_live(std::vector<row>& list, workload& work) {
  const data_spec live{dtype::i32, 1 << 16};
  for (const int power : {20, 24, 28}) {
    list.push_back({fmt::format("live/{}/of-2^{}", work.label(live), power), [&work, live, power] {
                      return prepare_live(work.ctx(), cut_data::whole(work.data(live)),
                                          std::int64_t{1} << power);
                    }});
  }
}

void add_whole(std::vector<row>& list, workload& work, dtype type) {
  const auto add = [&](std::int64_t count, const std::string& group) {
    const data_spec spec{type, count};
    list.push_back({"whole/" + work.label(spec),
                    [&work, spec] { return prepare(work, cut_data::whole(work.data(spec))); },
                    group});
    if (type != dtype::f32 || !work.on_gpu()) return;
    list.push_back({fmt::format("whole/{}/run_to_run", work.label(spec)),
                    [&work, spec] {
                      return prepare(work, cut_data::whole(work.data(spec)),
                                     {.reproducible_peer = true});
                    },
                    group.empty() ? "" : group + ", against run_to_run"});
  };
  if (!work.chosen_size() && (work.full() || work.on_gpu())) {
    for (int power = 12; power <= 24; power += work.full() ? 1 : 4)
      add(std::int64_t{1} << power, fmt::format("{} scan, 2^12 to 2^24", name(type)));
  }
  add(work.full() || work.on_gpu() ? work.size() : work.segmented_size(), "");
}

void add_segments(std::vector<row>& list, workload& work, const data_spec& spec) {
  using kind = reference::segment_shape::kind;
  for (const reference::segment_shape& shape : reference::standard_shapes()) {
    if (!work.full() && shape.lengths != kind::pareto && shape.length != 100) continue;
    list.push_back(
        {fmt::format("offsets/{}/{}", shape.name(), work.label(spec)), [&work, spec, shape] {
           return prepare(
               work, cut_data::ragged(work.ctx(), work.data(spec), {shape.offsets(spec.count)}));
         }});
    if (shape.lengths != kind::fixed || shape.length > spec.count) continue;
    for (const int along : {1, 0}) {
      list.push_back(
          {fmt::format("{}/{}/{}", along == 1 ? "rows" : "columns", shape.length, work.label(spec)),
           [&work, spec, shape, along] {
             return prepare(work, cut_data::matrix(work.data(spec), shape.length, along));
           }});
    }
  }
}

void add_other_floats(std::vector<row>& list, workload& work) {
  using reference::distribution;
  const std::int64_t count = work.on_gpu() ? work.size() : work.segmented_size();
  for (const data_spec& spec : {data_spec{dtype::f32, count, distribution::unit},
                                {dtype::f32, count, distribution::wide},
                                {dtype::f64, count},
                                {dtype::bf16, count}}) {
    list.push_back({"whole/" + work.label(spec),
                    [&work, spec] { return prepare(work, cut_data::whole(work.data(spec))); }});
  }
}

std::vector<row> rows(workload& work) {
  std::vector<row> list;
  const data_spec halves = tensor_core_spec(work);
  for (const tensor_core_case& each : tensor_core_cases(work, halves)) {
    list.push_back({each.name, [&work, halves, each] {
                      return prepare(work, each.cut(work.data(halves)), {each.how});
                    }});
  }
  if (!work.chosen_type()) add_whole(list, work, dtype::i32);
  if (work.full() && !work.chosen_type() && !work.chosen_size()) add_live(list, work);
  const data_spec spec{work.chosen_type().value_or(dtype::f32), work.segmented_size()};
  add_whole(list, work, spec.type);
  add_segments(list, work, spec);
  if (work.full() && !work.chosen_type() && !work.from_file()) add_other_floats(list, work);
  return list;
}

const family registered("scan", rows);

}  // namespace
}  // namespace warpwright::cli::bench

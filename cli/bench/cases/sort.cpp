// Sorts of keys and of pairs: by size, by the keys' pattern, and by the shape of segments.

#include "cli/bench/peers/sort.hpp"

#include <fmt/core.h>

#include <numeric>

#include "cli/bench/cut_data.hpp"
#include "cli/bench/large_result.hpp"
#include "reference/segment_shapes.hpp"
#include "reference/sort.hpp"
#include "reference/stretches.hpp"

namespace warpwright::cli::bench {
namespace {

using reference::dense_array;
using reference::key_pattern;

struct sort_case {
  dtype type;
  std::int64_t count;
  /// Each key has its index as a u32 value.
  bool pairs = false;
  key_pattern pattern = key_pattern::random;
  std::optional<reference::segment_shape> shape = std::nullopt;
};

std::optional<peers::peer> peer_for(const context& ctx, const peers::sort_operands& operands) {
  if constexpr (has_cuda) {
    if (ctx.kind() == device_kind::cuda) return peers::cub_sort(ctx, operands);
  }
  return peers::cpu_sort(operands);
}

void run_ours(const context& ctx, const peers::sort_operands& on) {
  if (!on.values || !on.sorted_values)
    return on.offsets ? segmented_sort(ctx, on.keys, *on.offsets, on.sorted_keys)
                      : sort(ctx, on.keys, on.sorted_keys);
  if (!on.offsets) return sort_pairs(ctx, on.keys, *on.values, on.sorted_keys, *on.sorted_values);
  segmented_sort_pairs(ctx, on.keys, *on.values, *on.offsets, on.sorted_keys, *on.sorted_values);
}

contest prepare(workload& work, const sort_case& each) {
  const context& ctx = work.ctx();
  const std::shared_ptr<const dataset> data =
      each.pattern == key_pattern::random
          ? work.data({each.type, each.count})
          : std::make_shared<dataset>(ctx, generate_keys(each.type, each.count, each.pattern));
  const cut_data cut = each.shape ? cut_data::ragged(ctx, data, {each.shape->offsets(each.count)})
                                  : cut_data::whole(data);
  const std::int64_t count = cut.input.layout.size();
  const auto judge = [cut](auto is_right) {
    return [=](const dense_array& output) {
      return reference::comparison{is_right(output, cut.data->host, cut.slices->offsets) ? -1 : 0};
    };
  };

  const large_result keys(ctx, each.type, count);
  const large_result values(ctx, dtype::u32, each.pairs ? count : 0);
  dense_array indices(dtype::u32, each.pairs ? count : 0);
  reference::for_each_stretch(indices.count(), [&](std::int64_t begin, std::int64_t end) {
    std::uint32_t* first = indices.items<std::uint32_t>().data();
    std::iota(first + begin, first + end, begin);
  });
  const auto first_places = std::make_shared<dataset>(ctx, std::move(indices));
  peers::sort_operands operands{cut.input, keys.view(), std::nullopt, std::nullopt,
                                cut.cut ? cut.cut->offsets : std::nullopt};
  if (each.pairs) {
    operands.values = first_places->device.view();
    operands.sorted_values = values.view();
  }
  const auto entrant = [&](const std::string& name, const std::function<void()>& run) -> contender {
    contender of_keys = keys.entrant(name, run, judge(reference::is_sort_of));
    if (!each.pairs) return of_keys;
    const contender of_values = values.entrant(name, run, judge(reference::is_stable_order_of));
    return {
        name, run,
        [of_keys, of_values, first_places] {
          of_keys.poison();
          of_values.poison();
        },
        [of_keys, of_values] { return verdict{of_keys.check().right && of_values.check().right}; }};
  };

  contest entrants;
  entrants.ours = entrant("ours", [ctx, operands] { run_ours(ctx, operands); });
  if (const auto peer = peer_for(ctx, operands)) entrants.peer = entrant(peer->name, peer->run);
  entrants.work.bytes = cut.bytes() + static_cast<double>(keys.bytes() + (2 * values.bytes()));
  entrants.work.keys = static_cast<double>(count);
  entrants.work.copies = true;
  return entrants;
}

/// Into 64-bit indices, as Python asks for them. No peer has this call.
contest prepare_argsort(workload& work, const data_spec& spec) {
  const cut_data keys = cut_data::whole(work.data(spec));
  const large_result indices(work.ctx(), dtype::i64, spec.count);
  contest entrants;
  entrants.ours = indices.entrant(
      "ours", [=, ctx = work.ctx()] { argsort(ctx, keys.input, indices.view()); },
      [keys](const dense_array& output) {
        return reference::comparison{
            is_stable_order_of(output, keys.data->host, keys.slices->offsets) ? -1 : 0};
      });
  entrants.work = {.bytes = keys.bytes() + static_cast<double>(indices.bytes()),
                   .keys = static_cast<double>(spec.count),
                   .copies = true};
  return entrants;
}

std::vector<row> rows(workload& work) {
  std::vector<row> list;
  const auto add = [&](const sort_case& each, const std::string& group = "") {
    if (each.pairs && each.count > std::int64_t{1} << 32) return;
    std::string text =
        fmt::format("{}/{}", each.pairs ? "pairs" : "keys", work.label({each.type, each.count}));
    if (each.pattern != key_pattern::random) text += fmt::format("/{}", name(each.pattern));
    if (each.shape) text = fmt::format("offsets/{}/{}", each.shape->name(), text);
    list.push_back({text, [&work, each] { return prepare(work, each); }, group});
  };
  const dtype type = work.chosen_type().value_or(dtype::u32);
  if (!work.full() && !work.names_families()) {
    add({type, work.chosen_size().value_or(work.on_gpu() ? 1 << 26 : 1 << 22)});
    return list;
  }

  const std::int64_t count = work.chosen_size().value_or(work.on_gpu() ? 1 << 28 : 1 << 24);
  for (const bool pairs : {false, true}) add({type, count, pairs});
  for (const key_pattern pattern : reference::all_key_patterns) {
    if (pattern != key_pattern::random && !work.from_file()) add({type, count, false, pattern});
  }
  if (!work.chosen_type()) {
    for (const dtype other : {dtype::f32, dtype::u8, dtype::u64}) add({other, count});
    add({dtype::u64, count, true});
    if (work.full()) {
      const data_spec spec{dtype::f32, std::min<std::int64_t>(count, work.segmented_size())};
      list.push_back(
          {"argsort/" + work.label(spec), [&work, spec] { return prepare_argsort(work, spec); }});
      add({dtype::u64, count, false, key_pattern::zipf});
      add({dtype::f64, count});
    }
  }
  for (int power = 12; power <= 24 && work.on_gpu() && !work.chosen_size(); ++power) {
    for (const bool pairs : {false, true})
      add({type, std::int64_t{1} << power, pairs},
          fmt::format("sort of {}, 2^12 to 2^24", pairs ? "pairs" : "keys"));
  }
  for (const reference::segment_shape& shape : reference::standard_shapes())
    add({type, work.on_gpu() ? work.segmented_size() : count, false, key_pattern::random, shape},
        "segmented sort");
  return list;
}

const family registered("sort", rows);

}  // namespace
}  // namespace warpwright::cli::bench

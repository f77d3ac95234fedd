// Sorts of keys and of pairs: by size, by the keys' pattern, and by the shape of segments.

#include "cli/bench/peers/sort.hpp"

#include <fmt/core.h>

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

/// Each item's index in its row, as a u32.
std::shared_ptr<const dataset> places_in_rows(const context& ctx, std::int64_t count,
                                              std::int64_t length) {
  dense_array places(dtype::u32, count);
  reference::for_each_stretch(count, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) places.items<std::uint32_t>()[i] = i % length;
  });
  return std::make_shared<dataset>(ctx, std::move(places));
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
  const std::shared_ptr<const dataset> first_places =
      places_in_rows(ctx, each.pairs ? count : 0, count);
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

/// Of rows, into 64-bit indices, as Python asks for them. The peer has no such call, and sorts
/// pairs whose 32-bit values are already the indices.
contest prepare_argsort(workload& work, const data_spec& spec, std::int64_t length) {
  const context& ctx = work.ctx();
  const cut_data keys = cut_data::matrix(work.data(spec), length, 1);
  const std::int64_t count = keys.input.layout.size();
  std::vector<std::int64_t> offsets((count / length) + 1);
  for (std::int64_t row = 0; std::int64_t& offset : offsets) offset = length * row++;
  const auto judge = [keys, offsets](const dense_array& output) {
    return reference::comparison{is_stable_order_of(output, keys.data->host, offsets) ? -1 : 0};
  };
  const large_result indices(ctx, dtype::i64, count);
  output_view rows_of_indices = indices.view();
  rows_of_indices.layout = keys.input.layout;
  contest entrants;
  entrants.ours = indices.entrant(
      "ours", [=] { segmented_argsort(ctx, keys.input, axis{1}, rows_of_indices); }, judge);
  entrants.work = {.bytes = keys.bytes() + static_cast<double>(indices.bytes()),
                   .keys = static_cast<double>(count),
                   .copies = true};
  if (!work.on_gpu()) return entrants;

  const cut_data segments = cut_data::ragged(ctx, keys.data, {offsets});
  const std::shared_ptr<const dataset> places = places_in_rows(ctx, count, length);
  const large_result sorted(ctx, spec.type, count);
  const large_result moved(ctx, dtype::u32, count);
  if (const auto peer = peer_for(
          ctx, {segments.input, sorted.view(), places->device.view(), moved.view(),
                count > length ? segments.offsets->device.view() : std::optional<array_view>()}))
    entrants.peer =
        moved.entrant(peer->name, [run = peer->run, segments, places, sorted] { run(); }, judge);
  return entrants;
}

row argsort_row(workload& work, dtype type, std::int64_t rows, std::int64_t length,
                const std::string& group = "") {
  const data_spec spec{type, rows * length};
  return {
      fmt::format("argsort/{}{}", rows > 1 ? fmt::format("{}_rows/", rows) : "", work.label(spec)),
      [&work, spec, length] { return prepare_argsort(work, spec, length); }, group};
}

void add_middle_argsorts(workload& work, std::vector<row>& list) {
  for (int power = 13; power <= 22; ++power) {
    for (const dtype type : {dtype::f32, dtype::i64})
      list.push_back(argsort_row(work, type, 1, std::int64_t{1} << power, "argsort, 2^13 to 2^22"));
  }
  constexpr std::int64_t vocabulary = 151'936;
  for (const int rows : {1, 16, 256})
    list.push_back(argsort_row(work, dtype::f32, rows, vocabulary));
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
      list.push_back(
          argsort_row(work, dtype::f32, 1, std::min<std::int64_t>(count, work.segmented_size())));
      add({dtype::f32, count, true});
      add({dtype::u64, count, false, key_pattern::zipf});
      add({dtype::f64, count});
      add({dtype::f64, count, false, key_pattern::prices});
      add({dtype::i64, count, false, key_pattern::signs});
    }
  }
  if (work.on_gpu() && !work.chosen_size() && !work.chosen_type()) add_middle_argsorts(work, list);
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

// The built-in whole-array reductions.

#include "reference/reduce.hpp"

#include <fmt/core.h>

#include "cli/bench/peers/reduce.hpp"
#include "cli/bench/small_result.hpp"
#include "cli/bench/workload.hpp"
#include "reference/stretches.hpp"

namespace warpwright::cli::bench {
namespace {

using reference::distribution;

struct variant {
  op operation;
  strategy how = strategy::automatic;
  /// Time it beside CUB's reproducible sum, not its plain one.
  bool reproducible_peer = false;
};

std::optional<peers::peer> peer_for(const context& ctx, const array_view& input,
                                    const output_view& output, const variant& what) {
  if constexpr (has_cuda) {
    if (what.reproducible_peer) return peers::cub_reproducible_sum(ctx, input, output);
    if (ctx.kind() == device_kind::cuda)
      return peers::cub_reduce(ctx, input, output, what.operation);
  }
  return peers::cpu_reduce(ctx, input, output, what.operation);
}

contest prepare(workload& work, const data_spec& spec, const variant& what) {
  const context ctx = work.ctx();
  const auto data = work.data(spec);
  const array_view input = data->device.view();
  const dtype type = result_dtype(what.operation, spec.type);
  const small_result result(
      ctx, reference::reduce(data->host.view(), what.operation, type),
      what.operation == op::plain_sum ? reference::plain_sum_bound(data->host.view()) : 0);

  contest entrants;
  entrants.ours = result.entrant("ours", [ctx, data, input, what, output = result.view()] {
    reduce(ctx, input, output, what.operation, {.strategy = what.how});
  });
  if (const auto peer = peer_for(ctx, input, result.view(), what)) {
    entrants.peer = result.entrant(peer->name, peer->run);
  }
  entrants.work.bytes = static_cast<double>(data->host.bytes().size() +
                                            (result_size(what.operation) * size_of(type)));
  return entrants;
}

template <class T, class Function>
reference::dense_array array_of(std::int64_t count, Function item_at) {
  reference::dense_array array(dtype_of<T>, count);
  reference::for_each_stretch(count,
                              [&, items = array.items<T>()](std::int64_t begin, std::int64_t end) {
                                for (std::int64_t i = begin; i < end; ++i) items[i] = item_at(i);
                              });
  return array;
}

/// A sum of f32 that leaves out a random eighth of the items: by a mask, or else as NaNs.
contest prepare_missing(workload& work, const data_spec& spec, bool masks) {
  const context ctx = work.ctx();
  const auto data = work.data(spec);
  const std::span<const float> items = data->host.items<float>();
  const auto is_kept = [](std::int64_t i) { return reference::random_bits(2, i) % 8 != 0; };
  const auto with_gaps = [&](float gap) {
    return array_of<float>(spec.count, [&](std::int64_t i) { return is_kept(i) ? items[i] : gap; });
  };
  const small_result result(ctx, reference::reduce(with_gaps(0).view(), op::sum, dtype::f32));
  const auto made = std::make_shared<const dataset>(
      ctx, masks ? array_of<bool>(spec.count, is_kept) : with_gaps(NAN));

  contest entrants;
  entrants.ours = result.entrant("ours", [ctx, data, made, masks, output = result.view()] {
    if (masks)
      return reduce(ctx, data->device.view(), output, op::sum, {.where = made->device.view()});
    reduce(ctx, made->device.view(), output, op::sum, {.skip_nan = true});
  });
  entrants.work.bytes = static_cast<double>(items.size_bytes() + (masks ? items.size() : 0));
  return entrants;
}

/// The headline rows, or with `all` every operation that suits the data.
std::vector<variant> variants_for(const workload& work, const data_spec& spec, bool all) {
  const bool f32 = spec.type == dtype::f32;
  const bool usual_data = spec.kind == distribution::gaussian;
  const bool headline = f32 || (usual_data && (is_float(spec.type) || spec.type == dtype::i32));
  if (!all && !headline) return {};

  std::vector<variant> list{{op::sum}};
  if (f32 && work.on_gpu()) list.push_back({.operation = op::sum, .reproducible_peer = true});
  if (all || (f32 && usual_data)) list.push_back({op::sum_and_squares});
  if (!usual_data) return list;
  if (all || size_of(spec.type) == 4) list.insert(list.end(), {{op::min}, {op::max}, {op::argmax}});
  if (!all) return list;

  list.insert(list.end(), {{op::sum_of_squares}, {op::mean}, {op::var}, {op::norm}, {op::std}});
  // A user's data may overflow on the way, and then the bound says nothing.
  if (is_float(spec.type) && !work.from_file()) list.push_back({op::plain_sum});
  if (work.on_gpu() && spec.type == dtype::i32) {
    for (const strategy how : std::span(generic_strategies).subspan(1))
      list.push_back({op::sum, how});
  }
  return list;
}

row make_row(workload& work, const data_spec& spec, const variant& what) {
  std::string title = fmt::format("{}/{}", name(what.operation), work.label(spec));
  if (what.how != strategy::automatic) title += fmt::format("/{}", name(what.how));
  if (what.reproducible_peer) title += "/gpu_to_gpu";
  return {title, [&work, spec, what] { return prepare(work, spec, what); }};
}

std::vector<row> rows(workload& work) {
  std::vector<row> list;
  if (!work.chosen_size() && work.admits({dtype::f32, 1})) {
    for (int power = 10; power <= 24; power += work.full() ? 1 : 2) {
      list.push_back(make_row(work, {dtype::f32, std::int64_t{1} << power}, {op::sum}));
      list.back().group = "exact f32 sum, 2^10 to 2^24";
    }
  }
  for (const dtype type :
       {dtype::f16, dtype::bf16, dtype::f64, dtype::i8, dtype::u8, dtype::i16, dtype::u16,
        dtype::i32, dtype::u32, dtype::i64, dtype::u64, dtype::f32}) {
    for (const distribution kind : {distribution::wide, distribution::gaussian}) {
      const data_spec spec{type, work.size(), kind};
      if (!work.admits(spec)) continue;
      for (const variant& what : variants_for(work, spec, work.full() || work.chosen_type())) {
        list.push_back(make_row(work, spec, what));
      }
    }
  }
  // A user's data may have NaNs of its own.
  if (const data_spec spec{dtype::f32, work.size()}; work.admits(spec) && !work.from_file()) {
    for (const bool masks : {true, false}) {
      list.push_back({fmt::format("sum/{}/{}", work.label(spec), masks ? "where" : "skip_nan"),
                      [&work, spec, masks] { return prepare_missing(work, spec, masks); }});
    }
  }
  return list;
}

const family registered("reduce", rows);

}  // namespace
}  // namespace warpwright::cli::bench

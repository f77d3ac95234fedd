// The exact dot product of two vectors.

#include "cli/bench/peers/dot.hpp"

#include <warpwright/dot.hpp>

#include "cli/bench/small_result.hpp"
#include "cli/bench/workload.hpp"
#include "reference/selection.hpp"

namespace warpwright::cli::bench {
namespace {

std::optional<peers::peer> peer_for(const context& ctx, const peers::dot_operands& operands) {
  if constexpr (has_cuda) {
    if (ctx.kind() == device_kind::cuda) return peers::cublas_dot(ctx, operands);
  }
  return peers::openblas_dot(ctx, operands);
}

contest prepare(workload& work, const data_spec& spec) {
  const context ctx = work.ctx();
  const auto a = work.data(spec);
  const auto b = std::make_shared<const dataset>(
      ctx, reference::generate(spec.type, spec.count, spec.kind, /*seed=*/2));
  const small_result result(
      ctx, {reference::dot(a->host.view(), b->host.view(), result_dtype(op::sum, spec.type))});

  contest entrants;
  entrants.ours = result.entrant("ours", [ctx, a, b, output = result.view()] {
    dot(ctx, a->device.view(), b->device.view(), output);
  });
  if (const auto peer = peer_for(ctx, {a->device.view(), b->device.view(), result.view()}))
    entrants.peer = result.entrant(peer->name, peer->run);
  entrants.work.bytes = 2 * static_cast<double>(a->host.bytes().size());
  return entrants;
}

std::vector<row> rows(workload& work) {
  std::vector<dtype> types{dtype::f32, dtype::f64};
  if (const auto chosen = work.chosen_type()) types = {*chosen};
  // By default the two vectors together have as many items as a sum's input.
  const std::int64_t count = work.chosen_size().value_or(work.size() / 2);
  std::vector<row> list;
  for (const dtype type : types) {
    for (const auto kind : {reference::distribution::gaussian, reference::distribution::wide}) {
      const data_spec spec{type, count, kind};
      if (work.admits(spec) && (work.full() || kind == reference::distribution::gaussian))
        list.push_back({work.label(spec), [&work, spec] { return prepare(work, spec); }});
    }
  }
  return list;
}

const family registered("dot", rows);

}  // namespace
}  // namespace warpwright::cli::bench

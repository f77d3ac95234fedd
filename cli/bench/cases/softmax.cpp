// Softmax along rows.

#include "reference/softmax.hpp"

#include <fmt/core.h>

#include <algorithm>

#include <warpwright/softmax.hpp>

#include "cli/bench/large_result.hpp"
#include "cli/bench/workload.hpp"

namespace warpwright::cli::bench {
namespace {

/// The reference is slow, so it judges some rows, the first and last among them. The error is
/// its count of ulps, as a share of 1.
reference::comparison compare_rows(const reference::dense_array& items, std::int64_t width,
                                   const reference::dense_array& got) {
  const std::int64_t rows = got.count() / width;
  const std::int64_t judged = std::min<std::int64_t>(rows, 16);
  reference::comparison seen;
  std::vector<long double> values(width);
  for (std::int64_t sample = 0; sample < judged; ++sample) {
    const std::int64_t first = sample * (rows - 1) / std::max<std::int64_t>(judged - 1, 1) * width;
    for (std::int64_t i = 0; i < width; ++i) values[i] = items.at(first + i).value();
    const reference::softmax_slice wanted(values);
    for (std::int64_t i = 0; i < width; ++i) {
      const double ulps = wanted.softmax_error(values[i], got.at(first + i));
      if (ulps > reference::softmax_ulps) seen.wrong = first + i;
      seen.error = std::max(seen.error, ulps * 2 * reference::unit_roundoff(got.type()));
    }
  }
  return seen;
}

contest prepare(workload& work, const data_spec& spec, std::int64_t width) {
  const context ctx = work.ctx();
  const auto data = work.data(spec);
  array_view input = data->device.view();
  input.layout = {spec.count / width, width};
  const large_result result(ctx, spec.type, input.layout.size());

  contest entrants;
  entrants.ours = result.entrant(
      "ours",
      [ctx, input, output = result.view(input.layout)] { softmax(ctx, input, axis{1}, output); },
      [data, width](const reference::dense_array& got) {
        return compare_rows(data->host, width, got);
      });
  entrants.work = {.bytes = 2 * static_cast<double>(result.bytes()), .copies = true};
  return entrants;
}

std::vector<row> rows(workload& work) {
  std::vector<dtype> types{dtype::bf16, dtype::f32};
  if (const auto chosen = work.chosen_type()) types = {*chosen};
  // Many rows of attention scores, and a batch of logits over a vocabulary.
  const std::array<std::pair<std::int64_t, std::int64_t>, 2> shapes{
      {{work.segmented_size(), 4096}, {64 * 131072, 131072}}};
  std::vector<row> list;
  for (const dtype type : types) {
    for (const auto& [usual_count, width] : shapes) {
      const data_spec spec{type, work.chosen_size().value_or(usual_count)};
      if (!is_float(type) || width > spec.count) continue;
      list.push_back({fmt::format("rows/{}/{}", width, work.label(spec)),
                      [&work, spec, width = width] { return prepare(work, spec, width); }});
    }
  }
  return list;
}

const family registered("softmax", rows);

}  // namespace
}  // namespace warpwright::cli::bench

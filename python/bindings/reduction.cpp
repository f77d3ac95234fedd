#include "reduction.hpp"

#include <algorithm>
#include <span>

#include <warpwright/segmented_reduce.hpp>

namespace warpwright::python {
namespace {

namespace nb = nanobind;

/// Empty unless `given` names axes of an array of that rank, each once. They then count from 0.
std::optional<axes> axes_in(nb::handle given, int rank) {
  axes found{};
  const auto add = [&](nb::handle each) {
    int index = 0;
    if (!nb::try_cast(each, index, false) || index < -rank || index >= rank) return false;
    index += index < 0 ? rank : 0;
    found.indices.push_back(index);
    return std::ranges::count(found.indices, index) == 1;
  };
  if (!nb::isinstance<nb::tuple>(given)) return add(given) ? std::optional(found) : std::nullopt;
  for (const nb::handle each : nb::borrow<nb::tuple>(given)) {
    if (!add(each)) return {};
  }
  return found;
}

}  // namespace

nb::object plain_reduce(const plain_call& call, const plain_reduction& wanted, nb::handle x,
                        nb::handle offsets) {
  using inputs = std::vector<array_view>;
  const bool by_offsets = !offsets.is(x);
  // Empty for a whole array, and with offsets.
  std::optional<axes> reduced;

  const auto describe = [&](const inputs& given) -> std::optional<plain_result> {
    const layout& from = given[0].layout;
    std::array<std::int64_t, layout::max_rank + 1> shape{};
    std::size_t rank = 0;
    if (by_offsets) {
      if (from.rank() == 0 || given[1].layout.rank() != 1) return {};
      shape[rank++] = given[1].layout.size() - 1;
      for (int i = 1; i < from.rank(); ++i) shape[rank++] = from.extent(i);
    } else {
      if (!wanted.axis.is_none()) {
        reduced = axes_in(wanted.axis, from.rank());
        if (!reduced) return {};
      }
      if (reduced && std::ssize(reduced->indices) == from.rank()) reduced.reset();
      for (int i = 0; i < from.rank(); ++i) {
        const bool is_kept = reduced && std::ranges::count(reduced->indices, i) == 0;
        if (is_kept || wanted.keepdims) shape[rank++] = is_kept ? from.extent(i) : 1;
      }
    }
    if (result_size(wanted.operation) > 1) shape[rank++] = result_size(wanted.operation);
    return plain_result{layout(std::span<const std::int64_t>(shape.data(), rank)),
                        result_dtype(wanted.operation, given[0].type)};
  };

  const auto run = [&](const context& ctx, const inputs& given, const output_view& output) {
    const segmented_options options{.ddof = wanted.ddof};
    if (by_offsets)
      return segmented_reduce(ctx, given[0], given[1], output, wanted.operation, options);
    if (reduced)
      return segmented_reduce(ctx, given[0], *reduced, output, wanted.operation, options);
    reduce(ctx, given[0], output, wanted.operation, {.ddof = wanted.ddof});
  };
  return call.on(std::array{x, offsets}, describe, run);
}

}  // namespace warpwright::python

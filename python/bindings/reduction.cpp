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

/// `reduced` is empty for a whole array. With `offsets`, neither it nor `keepdims` counts.
layout result_shape(const layout& input, const std::optional<axes>& reduced,
                    const array_view* offsets, const plain_reduction& wanted) {
  std::array<std::int64_t, layout::max_rank + 1> shape{};
  std::size_t rank = 0;
  if (offsets != nullptr) shape[rank++] = offsets->layout.size() - 1;
  for (auto i = static_cast<int>(rank); i < input.rank(); ++i) {
    const bool is_kept =
        offsets != nullptr || (reduced && std::ranges::count(reduced->indices, i) == 0);
    if (is_kept || wanted.keepdims) shape[rank++] = is_kept ? input.extent(i) : 1;
  }
  if (result_size(wanted.operation) > 1) shape[rank++] = result_size(wanted.operation);
  return std::span<const std::int64_t>(shape.data(), rank);
}

}  // namespace

nb::object plain_reduce(const plain_call& call, const plain_reduction& wanted, nb::handle x,
                        nb::handle offsets) {
  using inputs = std::vector<array_view>;
  const bool by_offsets = !offsets.is(x);
  std::optional<axes> reduced;

  const auto describe = [&](const inputs& given) -> std::optional<plain_result> {
    const layout& from = given[0].layout;
    if (by_offsets && (from.rank() == 0 || given[1].layout.rank() != 1)) return {};
    if (!wanted.axis.is_none()) {
      reduced = axes_in(wanted.axis, from.rank());
      if (!reduced) return {};
      if (std::ssize(reduced->indices) == from.rank()) reduced.reset();
    }
    return plain_result{result_shape(from, reduced, by_offsets ? &given[1] : nullptr, wanted),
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

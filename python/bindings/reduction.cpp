#include "reduction.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <span>

#include <warpwright/dot.hpp>
#include <warpwright/softmax.hpp>
#include <warpwright/sum_state.hpp>

#include "indexed.hpp"
#include "names.hpp"
#include "plain_call.hpp"
#include "step.hpp"

namespace warpwright::python {
namespace {

namespace nb = nanobind;
using std::string_view;
using inputs = plain_inputs;

/// Offsets, axes, an index, or none of them for the whole array.
using grouping_argument =
    std::optional<std::variant<const array*, std::vector<int>, index_argument>>;
using fill_argument = std::optional<std::variant<std::int64_t, std::uint64_t, double>>;

grouping grouping_of(const grouping_argument& cut) {
  if (!cut) return {};
  if (const auto* along = std::get_if<std::vector<int>>(&*cut)) return axes(*along);
  if (const auto* index = std::get_if<index_argument>(&*cut)) return by_index_of(*index);
  return std::get<const array*>(*cut)->view();
}

void reduce_any(const context& ctx, const array& input, const array* factors,
                const grouping_argument& cut, const array* where, bool skip_nan, const array* take,
                const array* count, const array& output, string_view operation, string_view how,
                std::int64_t ddof, const fill_argument& fill) {
  segmented_options options{.strategy = strategy_named(how),
                            .ddof = ddof,
                            .where = view_if(where),
                            .skip_nan = skip_nan,
                            .take = view_if(take),
                            .count = view_if(count)};
  if (fill) options.fill = std::visit([](auto value) -> long double { return value; }, *fill);
  if (factors != nullptr)
    return dot(ctx, input.view(), factors->view(), grouping_of(cut), output.view(), options);
  const op chosen = named("op", operation, all_ops);
  if (cut || fill || take != nullptr)
    return segmented_reduce(ctx, input.view(), grouping_of(cut), output.view(), chosen, options);
  reduce(
      ctx, input.view(), output.view(), chosen,
      {.strategy = options.strategy, .ddof = ddof, .where = options.where, .skip_nan = skip_nan});
}

void write_states(const context& ctx, const array& input, const array* factors,
                  const grouping_argument& cut, const array* where, bool skip_nan,
                  const array* take, const array* count, const array& states, bool of_moments) {
  const segmented_options options{.where = view_if(where),
                                  .skip_nan = skip_nan,
                                  .take = view_if(take),
                                  .count = view_if(count)};
  if (factors != nullptr)
    return dot_state(ctx, input.view(), factors->view(), grouping_of(cut), states.view(), options);
  if (!cut && where == nullptr && !skip_nan && take == nullptr)
    return of_moments ? moments_state(ctx, input.view(), states.view())
                      : sum_state(ctx, input.view(), states.view());
  of_moments ? moments_state(ctx, input.view(), grouping_of(cut), states.view(), options)
             : sum_state(ctx, input.view(), grouping_of(cut), states.view(), options);
}

void round_states(const context& ctx, const array& states, const array& output,
                  string_view operation, std::int64_t ddof) {
  const op chosen = named("op", operation, all_ops);
  if (chosen == op::sum || chosen == op::mean)
    return (chosen == op::sum ? round_sum : round_mean)(ctx, states.view(), output.view());
  (chosen == op::var ? round_var : round_std)(ctx, states.view(), output.view(), ddof);
}

/// `cut` is a `segments` or a `by_index`.
template <class Cut>
void run_softmax(const context& ctx, string_view name, const array_view& input, const Cut& cut,
                 const output_view& output) {
  if (name == "softmax") return softmax(ctx, input, cut, output);
  name == "log_softmax" ? log_softmax(ctx, input, cut, output) : logsumexp(ctx, input, cut, output);
}

void softmax_any(const context& ctx, const array& input,
                 const std::variant<int, const array*, index_argument>& cut, const array& output,
                 string_view name) {
  if (const auto* index = std::get_if<index_argument>(&cut))
    return run_softmax(ctx, name, input.view(), by_index_of(*index), output.view());
  const int* along = std::get_if<int>(&cut);
  run_softmax(
      ctx, name, input.view(),
      along != nullptr ? segments(axis{*along}) : segments(std::get<const array*>(cut)->view()),
      output.view());
}

struct plain_reduction {
  op operation;
  bool is_dot;
  /// None, an int, or a tuple of ints.
  nb::handle axis;
  bool keepdims;
  std::int64_t ddof;
  bool skip_nan;
  /// None, or the groups of an index.
  nb::handle groups;
  /// Empty for the usual type.
  std::optional<dtype> result;
};

/// Empty unless `given` names axes of an array of that rank, each once. They then count from 0.
std::optional<axes> axes_in(nb::handle given, int rank) {
  axes found{};
  const auto add = [&](nb::handle each) {
    int index = 0;
    if (!nb::try_cast(each, index, false) || index < -rank || index >= rank) return false;
    index += index < 0 ? rank : 0;
    found.add(index);
    return std::ranges::count(found.indices(), index) == 1;
  };
  if (!nb::isinstance<nb::tuple>(given)) return add(given) ? std::optional(found) : std::nullopt;
  for (const nb::handle each : nb::borrow<nb::tuple>(given)) {
    if (!add(each)) return {};
  }
  return found;
}

/// `reduced` is empty for a whole array. With the `rows` that offsets or an index give, neither it
/// nor `keepdims` counts.
layout result_shape(const layout& input, const std::optional<axes>& reduced,
                    std::optional<std::int64_t> rows, const plain_reduction& wanted) {
  std::array<std::int64_t, layout::max_rank + 1> shape{};
  std::size_t rank = 0;
  if (rows) shape[rank++] = *rows;
  for (auto i = static_cast<int>(rank); i < input.rank(); ++i) {
    const bool is_kept = rows || (reduced && std::ranges::count(reduced->indices(), i) == 0);
    if (is_kept || wanted.keepdims) shape[rank++] = is_kept ? input.extent(i) : 1;
  }
  if (result_size(wanted.operation) > 1) shape[rank++] = result_size(wanted.operation);
  return std::span<const std::int64_t>(shape.data(), rank);
}

/// The shape of the items that are reduced. The library refuses shapes that do not broadcast.
layout joint_shape(const layout& a, const layout* b, const array_view* take) {
  const int rank = std::max(a.rank(), b != nullptr ? b->rank() : 0);
  std::array<std::int64_t, layout::max_rank> shape{};
  shape.fill(1);
  const auto add = [&](const layout& each, const array_view* rows) {
    for (int i = 0; i < each.rank(); ++i) {
      const std::int64_t extent = i == 0 && rows != nullptr ? rows->layout.size() : each.extent(i);
      if (extent != 1) shape[rank - each.rank() + i] = extent;
    }
  };
  add(a, b == nullptr ? take : nullptr);
  if (b != nullptr) add(*b, take);
  return std::span<const std::int64_t>(shape).first(rank);
}

enum source : std::uint8_t {
  items_source,
  factors_source,
  offsets_source,
  index_source,
  where_source,
  take_source,
  source_count
};

/// There are `rows` only with offsets or with the index.
grouping plain_grouping(const array_view* offsets, const array_view& index,
                        std::optional<std::int64_t> rows, const std::optional<axes>& reduced) {
  if (offsets != nullptr) return *offsets;
  if (rows) return by_index(index, *rows);
  return reduced ? grouping(*reduced) : grouping();
}

void run_plain(const context& ctx, const plain_reduction& wanted, const inputs& given,
               const grouping& groups, const segmented_options& options,
               const output_view& output) {
  const array_view& items = given[items_source];
  if (wanted.is_dot) return dot(ctx, items, given[factors_source], groups, output, options);
  if (groups.along || options.take)
    return segmented_reduce(ctx, items, groups, output, wanted.operation, options);
  reduce(ctx, items, output, wanted.operation,
         {.ddof = options.ddof, .where = options.where, .skip_nan = options.skip_nan});
}

/// The whole of a reduction or a dot product; see `plain_call`.
nb::object plain_reduce(const plain_reduction& wanted,
                        const std::array<nb::handle, source_count>& sources) {
  const auto find = [&](const inputs& given, source which) {
    return sources[which].is_none() ? nullptr : &given[which];
  };
  if (wanted.is_dot && sources[factors_source].is_none()) return nb::none();
  std::optional<axes> reduced;
  std::optional<std::int64_t> rows;

  const auto describe = [&](const inputs& given) -> std::optional<plain_result> {
    const array_view* offsets = find(given, offsets_source);
    const array_view* where = find(given, where_source);
    const layout from = joint_shape(given[items_source].layout,
                                    wanted.is_dot ? &given[factors_source].layout : nullptr,
                                    find(given, take_source));
    if (offsets != nullptr && (from.rank() == 0 || offsets->layout.rank() != 1)) return {};
    if (where != nullptr && where->type != dtype::boolean) return {};
    if (offsets != nullptr) rows = offsets->layout.size() - 1;
    if (const array_view* index = find(given, index_source)) {
      if (from.rank() == 0 || index->type == dtype::boolean) return {};
      rows = plain_groups(*index, wanted.groups);
      if (!rows) return {};
    }
    if (!wanted.axis.is_none()) {
      reduced = axes_in(wanted.axis, from.rank());
      if (!reduced) return {};
      if (std::ssize(reduced->indices()) == from.rank() && !wanted.is_dot) reduced.reset();
    }
    return plain_result{
        result_shape(from, reduced, rows, wanted),
        wanted.result.value_or(result_dtype(wanted.operation, given[items_source].type)),
        from.size()};
  };

  const auto run = [&](const context& ctx, const inputs& given, const output_view& output) {
    segmented_options options{.ddof = wanted.ddof, .skip_nan = wanted.skip_nan};
    if (const array_view* where = find(given, where_source)) options.where = *where;
    if (const array_view* take = find(given, take_source)) options.take = *take;
    run_plain(ctx, wanted, given,
              plain_grouping(find(given, offsets_source), given[index_source], rows, reduced),
              options, output);
  };
  const bool has_indices = !sources[offsets_source].is_none() || !sources[index_source].is_none() ||
                           !sources[take_source].is_none();
  return plain_call(sources, describe, run, has_indices ? reach::cpu : reach::any_device);
}

nb::object plain_softmax(string_view name, int along, nb::handle x) {
  return plain_call(
      std::array{x},
      [](const inputs& given) {
        return std::optional(plain_result{given[0].layout, given[0].type});
      },
      [&](const context& ctx, const inputs& given, const output_view& output) {
        run_softmax(ctx, name, given[0], segments(axis{along}), output);
      },
      reach::any_device);
}

}  // namespace

void bind_reductions(nb::module_& module) {
  const auto given = nb::arg();
  const auto optional = nb::arg().none();
  def_step(module, "reduce", reduce_any);
  module.def(
      "plain_reduce",
      [](string_view name, nb::handle along, bool keepdims, std::int64_t ddof, bool skip_nan,
         nb::handle groups, std::optional<string_view> result, nb::handle a, nb::handle b,
         nb::handle offsets, nb::handle index, nb::handle where, nb::handle take) {
        const bool is_dot = name == "dot";
        return plain_reduce(
            {is_dot ? op::sum : named("op", name, all_ops), is_dot, along, keepdims, ddof, skip_nan,
             groups, result ? item_type_named(*result).number : std::nullopt},
            {a, b, offsets, index, where, take});
      },
      given, optional, given, given, given, optional, optional, optional, optional, optional,
      optional, optional, optional);

  module.attr("sum_state_words") = sum_state_words;
  module.attr("moments_state_words") = moments_state_words;
  module.attr("dot_state_words") = dot_state_words;
  def_step(module, "write_states", write_states);
  def_step(
      module, "accumulate", +[](const context& ctx, const array& input, const array& state) {
        accumulate(ctx, input.view(), state.view());
      });
  def_step(module, "round_states", round_states);

  def_step(module, "softmax", softmax_any);
  module.def("plain_softmax", plain_softmax, given, given, optional);
}

}  // namespace warpwright::python

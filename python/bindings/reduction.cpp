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
#include <warpwright/uncovered.hpp>

#include "indexed.hpp"
#include "names.hpp"
#include "plain_call.hpp"
#include "plain_entry.hpp"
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

/// With `factors` it is a dot product, and `operation` does not count.
void run_reduction(const context& ctx, op operation, const array_view& items,
                   const array_view* factors, const grouping& groups, const output_view& output,
                   const segmented_options& options) {
  if (factors != nullptr) return dot(ctx, items, *factors, groups, output, options);
  if (groups.along || options.fill || options.take)
    return segmented_reduce(ctx, items, groups, output, operation, options);
  reduce(ctx, items, output, operation,
         {.strategy = options.strategy,
          .ddof = options.ddof,
          .where = options.where,
          .skip_nan = options.skip_nan});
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
  const std::optional<array_view> second = view_if(factors);
  run_reduction(ctx, named("op", operation, all_ops), input.view(), second ? &*second : nullptr,
                grouping_of(cut), output.view(), options);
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
/// nor `keepdims` counts. Each result has `width` items.
layout result_shape(const layout& input, const std::optional<axes>& reduced,
                    std::optional<std::int64_t> rows, bool keepdims, int width = 1) {
  std::array<std::int64_t, layout::max_rank + 1> shape{};
  std::size_t rank = 0;
  if (rows) shape[rank++] = *rows;
  for (auto i = static_cast<int>(rank); i < input.rank(); ++i) {
    const bool is_kept = rows || (reduced && std::ranges::count(reduced->indices(), i) == 0);
    if (is_kept || keepdims) shape[rank++] = is_kept ? input.extent(i) : 1;
  }
  if (width > 1) shape[rank++] = width;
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

/// The order of a plain call's arrays. A softmax has only the first three.
enum source : std::uint8_t {
  items_source,
  offsets_source,
  index_source,
  factors_source,
  where_source,
  take_source
};

/// How a plain call groups its items.
struct plain_grouping {
  const plain_arguments& call;
  /// The number of segments or groups, with offsets or an index.
  std::optional<std::int64_t> rows = {};
  /// Empty with `rows`, and for a whole array.
  std::optional<axes> reduced = {};

  bool cuts_rows() const { return call.has(parameter::offsets) || call.has(parameter::index); }

  /// Finds `rows` or `reduced` for items of that rank, or returns false to decline.
  bool find(const inputs& given, nb::handle along, int rank) {
    const bool has_index = call.has(parameter::index);
    if (call.has(has_index ? parameter::offsets : parameter::groups)) return false;
    if (!cuts_rows()) {
      if (!along.is_none()) reduced = axes_in(along, rank);
      return along.is_none() || reduced;
    }
    const array_view& cut = given[has_index ? index_source : offsets_source];
    if (!along.is_none() || rank == 0 || cut.layout.rank() != 1 || cut.type == dtype::boolean)
      return false;
    rows = has_index ? plain_groups(cut, call[parameter::groups]) : cut.layout.size() - 1;
    return rows.has_value();
  }

  grouping of(const inputs& given) const {
    if (call.has(parameter::offsets)) return given[offsets_source];
    if (rows) return by_index(given[index_source], *rows);
    return reduced ? grouping(*reduced) : grouping();
  }
};

/// A call that has `b` is a dot product.
nb::object plain_reduce(op operation, const plain_arguments& call) {
  const bool is_dot = call.has(parameter::b);
  const bool has_where = call.has(parameter::where);
  const bool has_take = call.has(parameter::take);
  segmented_options options{.skip_nan = call.flag(parameter::skip_nan)};
  if (call.has(parameter::ddof)) options.ddof = call.whole(parameter::ddof);
  if (call.has(parameter::fill))
    options.fill = call.is_int(parameter::fill)
                       ? static_cast<long double>(call.whole(parameter::fill))
                       : static_cast<long double>(call.real(parameter::fill));
  plain_grouping groups{call};

  const auto describe = [&](const inputs& given) -> std::optional<plain_result> {
    const array_view& items = given[items_source];
    const layout from = joint_shape(items.layout, is_dot ? &given[factors_source].layout : nullptr,
                                    has_take ? &given[take_source] : nullptr);
    if (has_where && given[where_source].type != dtype::boolean) return {};
    if (!groups.find(given, call[parameter::axis], from.rank())) return {};
    if (groups.reduced && std::ssize(groups.reduced->indices()) == from.rank() && !is_dot)
      groups.reduced.reset();
    return plain_result{result_shape(from, groups.reduced, groups.rows,
                                     call.flag(parameter::keepdims), result_size(operation)),
                        call.result_type(result_dtype(operation, items.type)), from.size()};
  };
  const auto run = [&](const context& ctx, const inputs& given, const output_view& output) {
    if (has_where) options.where = given[where_source];
    if (has_take) options.take = given[take_source];
    run_reduction(ctx, operation, given[items_source], is_dot ? &given[factors_source] : nullptr,
                  groups.of(given), output, options);
  };
  return plain_call(std::array{call[is_dot ? parameter::a : parameter::x], call[parameter::offsets],
                               call[parameter::index], call[parameter::b], call[parameter::where],
                               call[parameter::take]},
                    describe, run, on_any_device(call, groups.cuts_rows() || has_take));
}

nb::object plain_softmax(string_view name, const plain_arguments& call) {
  const bool reduces = name == "logsumexp";
  plain_grouping groups{call};
  // Only a `logsumexp` reads None as all the axes, and so has the last axis as its default.
  const nb::int_ last(-1);
  nb::handle along = call[parameter::axis];
  if (reduces && groups.cuts_rows() && along.is(last)) along = Py_None;
  if (!reduces && !groups.cuts_rows() && along.is_none()) along = last;
  if (nb::isinstance<nb::tuple>(along)) return nb::none();

  const auto describe = [&](const inputs& given) -> std::optional<plain_result> {
    const array_view& items = given[items_source];
    if (!groups.find(given, along, items.layout.rank()) || (!groups.rows && !groups.reduced))
      return {};
    const layout shape = reduces ? result_shape(items.layout, groups.reduced, groups.rows,
                                                call.flag(parameter::keepdims))
                                 : items.layout;
    return plain_result{shape, call.result_type(items.type)};
  };
  const auto run = [&](const context& ctx, const inputs& given, const output_view& output) {
    const grouping cut = groups.of(given);
    const array_view& items = given[items_source];
    if (cut.index) return run_softmax(ctx, name, items, *cut.index, output);
    if (groups.reduced)
      return run_softmax(ctx, name, items, segments(axis{groups.reduced->indices()[0]}), output);
    run_softmax(ctx, name, items, segments(given[offsets_source]), output);
    if (!reduces && !call.has(parameter::out)) zero_outside(ctx, output, given[offsets_source]);
  };
  return plain_call(
      std::array{call[parameter::x], call[parameter::offsets], call[parameter::index]}, describe,
      run, on_any_device(call, groups.cuts_rows()));
}

void add_plain_forms() {
  using enum parameter;
  const std::vector reducing{x,      a,     b,        axis, offsets, dtype, out,      index,
                             groups, where, skip_nan, take, check,   fill,  keepdims, ddof};
  for (const op each : all_ops)
    add_plain_form(std::string(name(each)), reducing, std::bind_front(plain_reduce, each));
  add_plain_form("dot", reducing, std::bind_front(plain_reduce, op::sum));
  for (const char* each : {"softmax", "log_softmax", "logsumexp"})
    add_plain_form(each, {x, axis, offsets, dtype, out, index, groups, check, keepdims},
                   std::bind_front(plain_softmax, string_view(each)));
}

}  // namespace

void bind_reductions(nb::module_& module) {
  def_step(module, "reduce", reduce_any);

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
  add_plain_forms();
}

}  // namespace warpwright::python

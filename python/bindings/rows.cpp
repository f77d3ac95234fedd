#include "rows.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>

#include <warpwright/scan.hpp>
#include <warpwright/sort.hpp>
#include <warpwright/uncovered.hpp>

#include "names.hpp"
#include "plain_call.hpp"
#include "plain_entry.hpp"
#include "step.hpp"

namespace warpwright::python {
namespace {

namespace nb = nanobind;
using std::string_view;

/// Both are empty for the whole array.
using cut_argument = std::optional<cut_choice>;
using row_cut = std::optional<segments>;

row_cut cut_of(const cut_argument& given) {
  return given ? row_cut(segments_of(*given)) : row_cut();
}

void run_scan(const context& ctx, const array_view& input, const row_cut& cut,
              const output_view& output, const scan_options& options) {
  cut ? segmented_scan(ctx, input, *cut, output, options) : scan(ctx, input, output, options);
}

void run_sort(const context& ctx, bool gives_indices, const array_view& keys, const row_cut& cut,
              const output_view& output, const sort_options& options) {
  if (gives_indices)
    return cut ? segmented_argsort(ctx, keys, *cut, output, options)
               : argsort(ctx, keys, output, options);
  cut ? segmented_sort(ctx, keys, *cut, output, options) : sort(ctx, keys, output, options);
}

void run_sort_pairs(const context& ctx, const array_view& keys, const values_view& values,
                    const row_cut& cut, const output_view& sorted_keys,
                    const values_output& sorted_values, const sort_options& options) {
  cut ? segmented_sort_pairs(ctx, keys, values, *cut, sorted_keys, sorted_values, options)
      : sort_pairs(ctx, keys, values, sorted_keys, sorted_values, options);
}

void scan_any(const context& ctx, const array& input, const cut_argument& cut, const array& output,
              string_view operation, string_view how, bool exclusive, bool reverse,
              const array* count) {
  run_scan(ctx, input.view(), cut_of(cut), output.view(),
           {.operation = named("op", operation, all_ops),
            .exclusive = exclusive,
            .strategy = strategy_named(how),
            .count = view_if(count),
            .reverse = reverse});
}

/// With `sorted_values` alone, they are indices.
void sort_any(const context& ctx, const array& keys, const array* values, const cut_argument& cut,
              const array* sorted_keys, const array* sorted_values, bool descending,
              std::pair<int, int> bits, const array* count) {
  const sort_options options{descending, bits.first, bits.second, view_if(count)};
  const array_view from = keys.view();
  if (values == nullptr) {
    const bool gives_indices = sorted_values != nullptr;
    return run_sort(ctx, gives_indices, from, cut_of(cut),
                    (gives_indices ? sorted_values : sorted_keys)->view(), options);
  }
  run_sort_pairs(ctx, from, values->values<values_view>(), cut_of(cut), sorted_keys->view(),
                 sorted_values->values<values_output>(), options);
}

/// How a plain call cuts its input, which is along an axis or by offsets.
struct plain_rows {
  int along;
  bool has_offsets;

  explicit plain_rows(const plain_arguments& call)
      : along(call.one_axis()), has_offsets(call.has(parameter::offsets)) {}

  bool is_one_row(const layout& shape) const {
    return shape.rank() == 1 && (along == 0 || along == -1);
  }
  bool can_cut(const layout& shape) const { return !has_offsets || is_one_row(shape); }
  row_cut cut(const layout& shape, const array_view& offsets) const {
    if (has_offsets) return segments(offsets);
    return is_one_row(shape) ? row_cut() : axis{along};
  }
};

/// A `plain_call` along an axis or by offsets, whose result has the shape of `x` and by default the
/// type `usual(x.type)`. It calls `run(ctx, x, cut, output)`.
template <class Usual, class Run>
nb::object along_rows(const plain_arguments& call, Usual usual, Run run) {
  const plain_rows rows(call);
  return plain_call(
      std::array{call[parameter::x], call[parameter::offsets]},
      [&](const plain_inputs& given) -> std::optional<plain_result> {
        if (!rows.can_cut(given[0].layout)) return {};
        return plain_result{given[0].layout, call.result_type(usual(given[0].type))};
      },
      [&](const context& ctx, const plain_inputs& given, const output_view& output) {
        run(ctx, given[0], rows.cut(given[0].layout, given[1]), output);
        if (rows.has_offsets && !call.has(parameter::out)) zero_outside(ctx, output, given[1]);
      },
      on_any_device(call, rows.has_offsets));
}

nb::object plain_scan(op operation, const plain_arguments& call) {
  const scan_options options{.operation = operation,
                             .exclusive = call.flag(parameter::exclusive),
                             .reverse = call.flag(parameter::reverse)};
  return along_rows(
      call, [&](dtype input) { return scan_dtype(operation, input); },
      [&](const context& ctx, const array_view& x, const row_cut& cut, const output_view& output) {
        run_scan(ctx, x, cut, output, options);
      });
}

nb::object plain_sort(bool gives_indices, const plain_arguments& call) {
  const sort_options options{.descending = call.flag(parameter::descending)};
  return along_rows(
      call, [&](dtype input) { return gives_indices ? dtype::i64 : input; },
      [&](const context& ctx, const array_view& x, const row_cut& cut, const output_view& output) {
        run_sort(ctx, gives_indices, x, cut, output, options);
      });
}

nb::object plain_sort_pairs(const plain_arguments& call) {
  const sort_options options{.descending = call.flag(parameter::descending)};
  const plain_rows rows(call);
  const nb::object results = plain_call_for_several(
      std::array{call[parameter::keys], call[parameter::values], call[parameter::offsets]},
      [&](const plain_inputs& given) -> std::vector<plain_result> {
        const layout& shape = given[0].layout;
        if (!rows.can_cut(shape) || !have_one_shape(shape, given[1].layout)) return {};
        return {{shape, given[0].type}, {shape, given[1].type}};
      },
      [&](const context& ctx, const plain_inputs& given, const std::vector<output_view>& outputs) {
        run_sort_pairs(ctx, given[0], given[1], rows.cut(given[0].layout, given[2]), outputs[0],
                       outputs[1], options);
        if (!rows.has_offsets) return;
        for (const output_view& output : outputs) zero_outside(ctx, output, given[2]);
      },
      on_any_device(call, rows.has_offsets));
  if (results.is_none()) return nb::none();
  return nb::tuple(results);
}

}  // namespace

void bind_rows(nb::module_& module) {
  def_step(module, "scan", scan_any);
  def_step(module, "sort", sort_any);
  def_step(
      module, "zero_uncovered",
      +[](const context& ctx, const array& output, const array& bounds, bool are_offsets) {
        (are_offsets ? zero_outside : zero_past)(ctx, output.values<values_output>(),
                                                 bounds.view());
      });

  using enum parameter;
  for (const op operation : {op::sum, op::min, op::max})
    add_plain_form("cum" + std::string(name(operation)),
                   {x, axis, offsets, exclusive, dtype, out, check, reverse},
                   std::bind_front(plain_scan, operation));
  for (const bool gives_indices : {false, true})
    add_plain_form(gives_indices ? "argsort" : "sort",
                   {x, axis, offsets, descending, dtype, out, check},
                   std::bind_front(plain_sort, gives_indices));
  add_plain_form("sort_pairs", {keys, values, axis, offsets, descending, check}, plain_sort_pairs);
}

}  // namespace warpwright::python

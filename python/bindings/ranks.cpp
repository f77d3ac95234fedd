#include "ranks.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <limits>

#include <warpwright/quantile.hpp>
#include <warpwright/sample.hpp>
#include <warpwright/searchsorted.hpp>
#include <warpwright/topk.hpp>

#include "names.hpp"
#include "plain_call.hpp"
#include "plain_entry.hpp"
#include "step.hpp"

namespace warpwright::python {
namespace {

namespace nb = nanobind;
using std::int64_t;
using inputs = plain_inputs;

/// Offsets, axes, or neither for the whole array.
using slices_argument = std::optional<std::variant<const array*, std::vector<int>>>;
/// One number for all rows, or an array.
template <class Number>
using row_argument = std::variant<Number, const array*>;

search_side side_of(bool is_right) { return is_right ? search_side::right : search_side::left; }

/// Without `fractions`, it finds medians.
void quantile_any(const context& ctx, const array& input, const slices_argument& cut,
                  const std::optional<std::vector<double>>& fractions, const array& output,
                  bool skip_nan) {
  grouping groups;
  if (cut) {
    const auto* along = std::get_if<std::vector<int>>(&*cut);
    groups = along != nullptr ? grouping(axes(*along)) : std::get<const array*>(*cut)->view();
  }
  fractions ? quantile(ctx, input.view(), groups, *fractions, output.view(), {skip_nan})
            : median(ctx, input.view(), groups, output.view(), {skip_nan});
}

template <class Number>
std::variant<Number, array_view> row_option(const row_argument<Number>& given) {
  if (const Number* common = std::get_if<Number>(&given)) return *common;
  return array_view(std::get<const array*>(given)->view());
}

/// The shape with `extent` in the place of one axis, or without that axis. It is empty if there is
/// no such axis.
std::optional<layout> with_axis(const layout& shape, int along, std::optional<int64_t> extent) {
  if (along < -shape.rank() || along >= shape.rank()) return {};
  along += along < 0 ? shape.rank() : 0;
  std::array<int64_t, layout::max_rank> extents{};
  std::size_t rank = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::optional<int64_t> own = axis == along ? extent : shape.extent(axis);
    if (own) extents[rank++] = *own;
  }
  return std::span<const int64_t>(extents).first(rank);
}

// Each of the following is a whole call; see `plain_call`.

/// For one of Python's numbers, in a table that NumPy would not convert.
nb::object plain_search_one(const plain_arguments& call, search_side side) {
  const bool is_int = call.is_int(parameter::x);
  const int64_t integer = is_int ? call.whole(parameter::x) : 0;
  const double real = call.real(parameter::x);
  return plain_call(
      std::array{call[parameter::table]},
      [&](const inputs& given) -> std::optional<plain_result> {
        const dtype type = given[0].type;
        if (type != dtype::f64 && (type != dtype::i64 || !is_int)) return {};
        return plain_result{{}, dtype::i64};
      },
      [&](const context& ctx, const inputs& given, const output_view& place) {
        const array_view one = given[0].type == dtype::f64 ? array_view(host_array(&real, 1))
                                                           : array_view(host_array(&integer, 1));
        searchsorted(ctx, given[0], one, place, {.side = side});
      },
      {.out = call[parameter::out]});
}

nb::object plain_searchsorted(const plain_arguments& call) {
  const std::string_view wanted = call.text(parameter::side);
  if (wanted != "left" && wanted != "right") return nb::none();
  const search_side side = side_of(wanted == "right");
  if (call.is_int(parameter::x) || call.is_float(parameter::x)) return plain_search_one(call, side);
  return plain_call(
      std::array{call[parameter::table], call[parameter::x]},
      [&](const inputs& given) -> std::optional<plain_result> {
        if (given[0].type != given[1].type) return {};
        return plain_result{given[1].layout, dtype::i64};
      },
      [&](const context& ctx, const inputs& given, const output_view& places) {
        searchsorted(ctx, given[0], given[1], places, {.side = side});
      },
      on_any_device(call));
}

nb::object plain_topk(const plain_arguments& call) {
  const int64_t k = call.whole(parameter::k);
  const int along = call.one_axis();
  const bool largest = call.flag(parameter::largest);
  const bool has_offsets = call.has(parameter::offsets);
  const nb::object results = plain_call_for_several(
      std::array{call[parameter::x], call[parameter::offsets]},
      [&](const inputs& given) -> std::vector<plain_result> {
        const layout& items = given[0].layout;
        std::optional<layout> shape = with_axis(items, along, k);
        if (!shape || (has_offsets ? items.rank() != 1 : shape->size() > items.size())) return {};
        if (has_offsets) shape = layout({given[1].layout.size() - 1, k});
        return {{*shape, given[0].type}, {*shape, dtype::i64}};
      },
      [&](const context& ctx, const inputs& given, const std::vector<output_view>& outputs) {
        segmented_topk(ctx, given[0], has_offsets ? segments(given[1]) : axis{along}, k, outputs[0],
                       outputs[1], {largest});
      },
      on_any_device(call, has_offsets));
  if (results.is_none()) return nb::none();
  return nb::tuple(results);
}

/// Without `q`, it finds medians.
nb::object plain_quantile(const plain_arguments& call) {
  const bool is_median = !call.has(parameter::q);
  const double fraction = is_median ? 0 : call.real(parameter::q);
  const bool is_whole = !call.has(parameter::axis);
  const int along = is_whole ? 0 : call.one_axis();
  const bool skip_nan = call.flag(parameter::skip_nan);
  return plain_call(
      std::array{call[parameter::x]},
      [&](const inputs& given) -> std::optional<plain_result> {
        const std::optional<layout> shape =
            is_whole ? layout() : with_axis(given[0].layout, along, std::nullopt);
        if (!shape) return {};
        return plain_result{*shape, is_float(given[0].type) ? given[0].type : dtype::f64};
      },
      [&](const context& ctx, const inputs& given, const output_view& output) {
        const grouping groups = is_whole ? grouping() : grouping(axis{along});
        is_median ? median(ctx, given[0], groups, output, {skip_nan})
                  : quantile(ctx, given[0], groups, {&fraction, 1}, output, {skip_nan});
      },
      on_any_device(call));
}

nb::object plain_sample(const plain_arguments& call) {
  const int64_t top_k = call.has(parameter::top_k) ? call.whole(parameter::top_k)
                                                   : std::numeric_limits<int64_t>::max();
  const double top_p = call.has(parameter::top_p) ? call.real(parameter::top_p) : 1;
  if (top_k < 1) return nb::none();
  // One number for every row is read from the host.
  const bool is_common = call.is_float(parameter::u);
  const double common = is_common ? call.real(parameter::u) : 0;
  plain_terms terms = on_any_device(call, /*has_indices=*/true);
  terms.takes_gpus = !is_common;
  return plain_call(
      std::array{call[parameter::weights], is_common ? nb::handle(Py_None) : call[parameter::u]},
      [&](const inputs& given) -> std::optional<plain_result> {
        const std::optional<layout> rows = with_axis(given[0].layout, -1, std::nullopt);
        if (!rows || (!is_common && !have_one_shape(*rows, given[1].layout))) return {};
        return plain_result{*rows, dtype::i64};
      },
      [&](const context& ctx, const inputs& given, const output_view& indices) {
        const array_view repeated =
            host_array(&common, layout::strided({indices.layout.size()}, {0}));
        sample(ctx, given[0], is_common ? repeated : given[1], indices, {top_k, top_p});
      },
      terms);
}

}  // namespace

void bind_ranks(nb::module_& module) {
  def_step(
      module, "searchsorted",
      +[](const context& ctx, const array& table, const array& keys, const array& places,
          bool is_right, const array* table_count, const array* count) {
        searchsorted(ctx, table.view(), keys.view(), places.view(),
                     {side_of(is_right), view_if(table_count), view_if(count)});
      });
  def_step(
      module, "topk",
      +[](const context& ctx, const array& input, const std::optional<cut_choice>& cut, int64_t k,
          const array& values, const array& indices, bool largest) {
        cut ? segmented_topk(ctx, input.view(), segments_of(*cut), k, values.view(), indices.view(),
                             {largest})
            : topk(ctx, input.view(), k, values.view(), indices.view(), {largest});
      });
  def_step(module, "quantile", quantile_any);
  def_step(
      module, "sample",
      +[](const context& ctx, const array& weights, const array& u,
          const row_argument<int64_t>& top_k, const row_argument<double>& top_p,
          const array& indices) {
        sample(ctx, weights.view(), u.view(), indices.view(),
               {row_option(top_k), row_option(top_p)});
      });

  using enum parameter;
  add_plain_form("searchsorted", {table, x, side, out}, plain_searchsorted);
  add_plain_form("topk", {x, k, axis, offsets, largest, check}, plain_topk);
  add_plain_form("median", {x, axis, out, skip_nan, check}, plain_quantile);
  add_plain_form("quantile", {x, q, axis, out, skip_nan, check}, plain_quantile);
  add_plain_form("sample", {weights, u, top_k, top_p, out, check}, plain_sample);
}

}  // namespace warpwright::python

#include "ranks.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <warpwright/quantile.hpp>
#include <warpwright/sample.hpp>
#include <warpwright/searchsorted.hpp>
#include <warpwright/topk.hpp>

#include "names.hpp"
#include "plain_call.hpp"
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

bool have_one_shape(const layout& a, const layout& b) {
  bool alike = a.rank() == b.rank();
  for (int axis = 0; alike && axis < a.rank(); ++axis) alike = a.extent(axis) == b.extent(axis);
  return alike;
}

// Each of the following is a whole call; see `plain_call`.

nb::object plain_searchsorted(bool is_right, nb::handle table, nb::handle x) {
  return plain_call(
      std::array{table, x},
      [&](const inputs& given) -> std::optional<plain_result> {
        if (x.is_none() || given[0].type != given[1].type) return {};
        return plain_result{given[1].layout, dtype::i64};
      },
      [&](const context& ctx, const inputs& given, const output_view& places) {
        searchsorted(ctx, given[0], given[1], places, {.side = side_of(is_right)});
      },
      reach::any_device);
}

/// For one of Python's numbers, in a table that NumPy would not convert.
nb::object plain_search_one(bool is_right, const std::variant<int64_t, double>& key,
                            nb::handle table) {
  const int64_t* integer = std::get_if<int64_t>(&key);
  const double real = std::visit([](auto value) { return static_cast<double>(value); }, key);
  return plain_call(
      std::array{table},
      [&](const inputs& given) -> std::optional<plain_result> {
        const dtype type = given[0].type;
        if (type != dtype::f64 && (type != dtype::i64 || integer == nullptr)) return {};
        return plain_result{{}, dtype::i64};
      },
      [&](const context& ctx, const inputs& given, const output_view& place) {
        const array_view one = given[0].type == dtype::f64 ? array_view(host_array(&real, 1))
                                                           : array_view(host_array(integer, 1));
        searchsorted(ctx, given[0], one, place, {.side = side_of(is_right)});
      });
}

nb::object plain_topk(int64_t k, int along, bool largest, nb::handle x) {
  return plain_call_for_several(
      std::array{x},
      [&](const inputs& given) -> std::vector<plain_result> {
        const std::optional<layout> shape = with_axis(given[0].layout, along, k);
        if (!shape || shape->size() > given[0].layout.size()) return {};
        return {{*shape, given[0].type}, {*shape, dtype::i64}};
      },
      [&](const context& ctx, const inputs& given, const std::vector<output_view>& outputs) {
        segmented_topk(ctx, given[0], axis{along}, k, outputs[0], outputs[1], {largest});
      },
      reach::any_device);
}

/// Without a `fraction`, it finds medians.
nb::object plain_quantile(std::optional<double> fraction, std::optional<int> along, bool skip_nan,
                          nb::handle x) {
  return plain_call(
      std::array{x},
      [&](const inputs& given) -> std::optional<plain_result> {
        const std::optional<layout> shape =
            along ? with_axis(given[0].layout, *along, std::nullopt) : layout();
        if (!shape) return {};
        return plain_result{*shape, is_float(given[0].type) ? given[0].type : dtype::f64};
      },
      [&](const context& ctx, const inputs& given, const output_view& output) {
        const grouping groups = along ? grouping(axis{*along}) : grouping();
        fraction ? quantile(ctx, given[0], groups, {&*fraction, 1}, output, {skip_nan})
                 : median(ctx, given[0], groups, output, {skip_nan});
      },
      reach::any_device);
}

/// Where `u` is None, `common_u` serves every row.
nb::object plain_sample(double common_u, int64_t top_k, double top_p, nb::handle weights,
                        nb::handle u) {
  return plain_call(
      std::array{weights, u},
      [&](const inputs& given) -> std::optional<plain_result> {
        const std::optional<layout> rows = with_axis(given[0].layout, -1, std::nullopt);
        if (!rows || (!u.is_none() && !have_one_shape(*rows, given[1].layout))) return {};
        return plain_result{*rows, dtype::i64};
      },
      [&](const context& ctx, const inputs& given, const output_view& indices) {
        const array_view repeated =
            host_array(&common_u, layout::strided({indices.layout.size()}, {0}));
        sample(ctx, given[0], u.is_none() ? repeated : given[1], indices, {top_k, top_p});
      });
}

}  // namespace

void bind_ranks(nb::module_& module) {
  const auto given = nb::arg();
  const auto optional = nb::arg().none();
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

  module.def("plain_searchsorted", plain_searchsorted, given, optional, optional);
  module.def("plain_search_one", plain_search_one, given, given, optional);
  module.def("plain_topk", plain_topk, given, given, given, optional);
  module.def("plain_quantile", plain_quantile, optional, optional, given, optional);
  module.def("plain_sample", plain_sample, given, given, given, optional, optional);
}

}  // namespace warpwright::python

#include "indexed.hpp"

#include <nanobind/stl/optional.h>

#include <limits>

#include <warpwright/histogram.hpp>
#include <warpwright/index_add.hpp>
#include <warpwright/reduce.hpp>

#include "names.hpp"
#include "plain_call.hpp"
#include "plain_entry.hpp"
#include "step.hpp"

namespace warpwright::python {
namespace {

namespace nb = nanobind;
using std::int64_t;

template <class Index>
int64_t greatest_of(const context& ctx, const array_view& index) {
  Index greatest = 0;
  const without_gil unlocked;
  reduce(ctx, index, output_view(&greatest, index.type, 1, device_kind::cpu), op::max);
  return greatest;
}

/// Without `edges`, the items are the numbers of their bins.
void count_in_bins(const context& ctx, const array& items, const array* edges, const array* weights,
                   std::optional<int> along, const array& counts) {
  histogram_options options{.weights = view_if(weights)};
  if (along) options.along = axis{*along};
  edges != nullptr ? histogram(ctx, items.view(), edges->view(), counts.view(), options)
                   : bincount(ctx, items.view(), counts.view(), options);
}

nb::object plain_bincount(const plain_arguments& call) {
  const bool has_weights = call.has(parameter::weights);
  return plain_call(
      std::array{call[parameter::index], call[parameter::weights]},
      [&](const plain_inputs& given) -> std::optional<plain_result> {
        const std::optional<int64_t> bins = plain_groups(given[0], call[parameter::groups]);
        if (!bins || is_float(given[0].type)) return {};
        return plain_result{*bins, has_weights ? result_dtype(op::sum, given[1].type) : dtype::i64};
      },
      [&](const context& ctx, const plain_inputs& given, const output_view& counts) {
        histogram_options options;
        if (has_weights) options.weights = given[1];
        bincount(ctx, given[0], counts, options);
      },
      on_any_device(call, /*has_indices=*/true));
}

nb::object plain_index_add(const plain_arguments& call) {
  const int along = call.one_axis();
  plain_terms terms = on_any_device(call, /*has_indices=*/true);
  terms.out = call[parameter::destination];
  return plain_call(
      std::array{terms.out, call[parameter::x], call[parameter::index]},
      [](const plain_inputs& given) -> std::optional<plain_result> {
        if (given[2].type == dtype::boolean) return {};
        return plain_result{given[0].layout, given[0].type};
      },
      [&](const context& ctx, const plain_inputs& given, const output_view& sums) {
        index_add(ctx, given[1], given[2], sums, {along});
      },
      terms);
}

}  // namespace

std::optional<int64_t> plain_groups(const array_view& index, nb::handle given) {
  int64_t groups = 0;
  if (!given.is_none())
    return nb::try_cast(given, groups, false) && groups >= 0 ? std::optional(groups) : std::nullopt;
  if (index.device != device_kind::cpu) return {};
  if (index.layout.size() == 0 || (index.type != dtype::i32 && index.type != dtype::i64)) return {};
  const context ctx = plain_context(index.layout.size());
  const int64_t greatest = index.type == dtype::i32 ? greatest_of<std::int32_t>(ctx, index)
                                                    : greatest_of<int64_t>(ctx, index);
  if (greatest < 0 || greatest == std::numeric_limits<int64_t>::max()) return {};
  return greatest + 1;
}

void bind_indexed(nb::module_& module) {
  def_step(module, "count_in_bins", count_in_bins);
  def_step(
      module, "even_edges", +[](const context& ctx, double low, double high, const array& edges) {
        even_edges(ctx, low, high, edges.view());
      });
  def_step(
      module, "index_add",
      +[](const context& ctx, const array& items, const array& index, const array& destination,
          int along) { index_add(ctx, items.view(), index.view(), destination.view(), {along}); });

  using enum parameter;
  add_plain_form("bincount", {index, groups, weights, out, check}, plain_bincount);
  add_plain_form("index_add", {destination, index, x, axis, check}, plain_index_add);
}

}  // namespace warpwright::python

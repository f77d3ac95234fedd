#include "indexed.hpp"

#include <nanobind/stl/optional.h>

#include <limits>

#include <warpwright/histogram.hpp>
#include <warpwright/index_add.hpp>
#include <warpwright/reduce.hpp>

#include "names.hpp"
#include "plain_call.hpp"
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

/// The whole of a `bincount` of all the items; see `plain_call`.
nb::object plain_bincount(nb::handle groups, nb::handle index, nb::handle weights) {
  return plain_call(
      std::array{index, weights},
      [&](const plain_inputs& given) -> std::optional<plain_result> {
        const std::optional<int64_t> bins = plain_groups(given[0], groups);
        if (!bins || is_float(given[0].type)) return {};
        return plain_result{*bins,
                            weights.is_none() ? dtype::i64 : result_dtype(op::sum, given[1].type)};
      },
      [&](const context& ctx, const plain_inputs& given, const output_view& counts) {
        histogram_options options;
        if (!weights.is_none()) options.weights = given[1];
        bincount(ctx, given[0], counts, options);
      });
}

/// The whole of an `index_add`. It returns `destination`, or None to leave the call to the general
/// path, as a `plain_call` does.
nb::object plain_index_add(int along, nb::handle destination, nb::handle x, nb::handle index) {
  return try_plain(destination, [&](const plain_library& library) -> nb::object {
    const plain_memory written(library, destination);
    const plain_memory added(library, x);
    const plain_memory numbers(library, index);
    const std::optional<output_view>& sums = written.view();
    const std::optional<output_view>& items = added.view();
    const std::optional<output_view>& places = numbers.view();
    if (std::max({written.gpu(), added.gpu(), numbers.gpu()}) >= 0) return nb::none();
    if (!sums || !items || !places || written.is_read_only() || places->type == dtype::boolean)
      return nb::none();
    const context ctx = plain_context(items->layout.size() + sums->layout.size());
    {
      const without_gil unlocked;
      index_add(ctx, *items, *places, *sums, {along});
    }
    return nb::borrow(destination);
  });
}

}  // namespace

std::optional<int64_t> plain_groups(const array_view& index, nb::handle given) {
  int64_t groups = 0;
  if (!given.is_none())
    return nb::try_cast(given, groups, false) && groups >= 0 ? std::optional(groups) : std::nullopt;
  if (index.layout.size() == 0 || (index.type != dtype::i32 && index.type != dtype::i64)) return {};
  const context ctx = plain_context(index.layout.size());
  const int64_t greatest = index.type == dtype::i32 ? greatest_of<std::int32_t>(ctx, index)
                                                    : greatest_of<int64_t>(ctx, index);
  if (greatest < 0 || greatest == std::numeric_limits<int64_t>::max()) return {};
  return greatest + 1;
}

void bind_indexed(nb::module_& module) {
  const auto given = nb::arg();
  const auto optional = nb::arg().none();
  def_step(module, "count_in_bins", count_in_bins);
  module.def("plain_bincount", plain_bincount, optional, optional, optional);
  module.def("plain_index_add", plain_index_add, given, optional, optional, optional);
  def_step(
      module, "even_edges", +[](const context& ctx, double low, double high, const array& edges) {
        even_edges(ctx, low, high, edges.view());
      });
  def_step(
      module, "index_add",
      +[](const context& ctx, const array& items, const array& index, const array& destination,
          int along) { index_add(ctx, items.view(), index.view(), destination.view(), {along}); });
}

}  // namespace warpwright::python

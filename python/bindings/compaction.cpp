#include "compaction.hpp"

#include <algorithm>

#include <warpwright/reduce.hpp>
#include <warpwright/runs.hpp>
#include <warpwright/select.hpp>

#include "names.hpp"
#include "plain_call.hpp"
#include "plain_entry.hpp"
#include "step.hpp"

namespace warpwright::python {
namespace {

namespace nb = nanobind;
using std::int64_t;
using inputs = plain_inputs;
using outputs = std::vector<output_view>;
using results = std::vector<plain_result>;

void compact(const context& ctx, bool keeps_others, const values_view& input,
             const array_view& mask, const values_output& output, const output_view& found,
             const select_options& options = {}) {
  keeps_others ? partition_by(ctx, input, mask, output, found, options)
               : select(ctx, input, mask, output, found, options);
}

void unique_any(const context& ctx, const array& keys, const array& values, const array* inverse,
                const array* counts, const array& found, const array* count) {
  unique_options options{.count = view_if(count)};
  if (inverse != nullptr) options.inverse = inverse->view();
  if (counts != nullptr) options.counts = counts->view();
  unique(ctx, keys.view(), values.view(), found.view(), options);
}

/// Counting bools costs less than allocating for every item and then trimming.
int64_t true_items(const array_view& mask) {
  // The library's call would take longer to begin than so few items take to count.
  constexpr int64_t few_items = 1024;
  if (mask.layout.rank() == 1 && mask.layout.stride(0) == 1 && mask.layout.size() <= few_items) {
    const auto* first = static_cast<const std::uint8_t*>(mask.data);
    return mask.layout.size() - std::count(first, first + mask.layout.size(), 0);
  }
  int64_t count = 0;
  const context ctx = plain_context(mask.layout.size());
  const without_gil unlocked;
  reduce(ctx, mask, host_array(&count, 1), op::sum);
  return count;
}

/// The whole of a `select` or a `partition_by`; see `plain_call`.
nb::object plain_select(bool keeps_others, const plain_arguments& call) {
  return plain_call(
      std::array{call[parameter::x], call[parameter::mask]},
      [&](const inputs& given) -> std::optional<plain_result> {
        const layout& items = given[0].layout;
        const layout& marks = given[1].layout;
        if (given[1].type != dtype::boolean || marks.rank() > items.rank()) return {};
        std::array<int64_t, layout::max_rank + 1> shape{};
        std::size_t rank = 0;
        shape[rank++] = keeps_others ? marks.size() : true_items(given[1]);
        for (int axis = marks.rank(); axis < items.rank(); ++axis)
          shape[rank++] = items.extent(axis);
        return plain_result{std::span<const int64_t>(shape).first(rank), given[0].type};
      },
      [&](const context& ctx, const inputs& given, const output_view& output) {
        int64_t found = 0;
        compact(ctx, keeps_others, given[0], given[1], output, host_array(&found, 1));
      });
}

/// A `plain_call` on one array, whose `run` also takes the place for the number of results. It
/// returns the outputs, which are not trimmed, followed by that number.
template <class Describe, class Run>
nb::object with_found(nb::handle x, Describe describe, Run run) {
  int64_t found = 0;
  nb::object made = plain_call_for_several(
      std::array{x}, [&](const inputs& given) { return describe(given[0]); },
      [&](const context& ctx, const inputs& given, const outputs& written) {
        run(ctx, given[0], written, host_array(&found, 1));
      });
  if (!made.is_none()) nb::borrow<nb::list>(made).append(found);
  return made;
}

nb::object plain_flatnonzero(nb::handle x) {
  return with_found(
      x,
      [&](const array_view& mask) {
        const bool is_bool = mask.type == dtype::boolean;
        return results{{is_bool ? true_items(mask) : mask.layout.size(), dtype::i64}};
      },
      [](const context& ctx, const array_view& mask, const outputs& written,
         const output_view& found) { flatnonzero(ctx, mask, written[0], found); });
}

nb::object plain_runs(nb::handle x) {
  return with_found(
      x,
      [](const array_view& keys) {
        return results{{keys.layout.size(), keys.type}, {keys.layout.size() + 1, dtype::i64}};
      },
      [](const context& ctx, const array_view& keys, const outputs& written,
         const output_view& found) {
        runs(ctx, keys, written[0], written[1], found, {.pads_offsets = false});
      });
}

nb::object plain_unique(bool with_inverse, bool with_counts, nb::handle x) {
  return with_found(
      x,
      [&](const array_view& keys) {
        results wanted{{keys.layout.size(), keys.type}};
        if (with_inverse) wanted.push_back({keys.layout, dtype::i64});
        if (with_counts) wanted.push_back({keys.layout.size(), dtype::i64});
        return wanted;
      },
      [&](const context& ctx, const array_view& keys, const outputs& written,
          const output_view& found) {
        unique_options options;
        if (with_inverse) options.inverse = written[1];
        if (with_counts) options.counts = written.back();
        unique(ctx, keys, written[0], found, options);
      });
}

}  // namespace

void bind_compaction(nb::module_& module) {
  const auto given = nb::arg();
  const auto optional = nb::arg().none();
  def_step(
      module, "select",
      +[](const context& ctx, bool keeps_others, const array& input, const array& mask,
          const array& output, const array& found, const array* count) {
        compact(ctx, keeps_others, input.values<values_view>(), mask.view(),
                output.values<values_output>(), found.view(), {view_if(count)});
      });
  def_step(
      module, "flatnonzero",
      +[](const context& ctx, const array& mask, const array& indices, const array& found,
          const array* count) {
        flatnonzero(ctx, mask.view(), indices.view(), found.view(), {view_if(count)});
      });
  def_step(
      module, "runs",
      +[](const context& ctx, const array& keys, const array& run_keys, const array& offsets,
          bool pads_offsets, const array& found, const array* count) {
        runs(ctx, keys.view(), run_keys.view(), offsets.view(), found.view(),
             {view_if(count), pads_offsets});
      });
  def_step(module, "unique", unique_any);

  for (const bool keeps_others : {false, true})
    add_plain_form(keeps_others ? "partition_by" : "select",
                   {parameter::x, parameter::mask, parameter::check},
                   std::bind_front(plain_select, keeps_others));
  module.def("plain_flatnonzero", plain_flatnonzero, optional);
  module.def("plain_runs", plain_runs, optional);
  module.def("plain_unique", plain_unique, given, given, optional);
}

}  // namespace warpwright::python

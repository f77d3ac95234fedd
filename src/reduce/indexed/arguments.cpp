// The public functions that group by index or by bin, and the checks of their arguments.

#include <cmath>

#include <warpwright/detail/core/checks.hpp>
#include <warpwright/detail/core/trace.hpp>
#include <warpwright/histogram.hpp>
#include <warpwright/index_add.hpp>

#include "core/places.hpp"
#include "core/text.hpp"
#include "reduce/indexed/steps.hpp"

namespace warpwright::detail::reduce::indexed {
namespace {

using std::int64_t;
using axis_values = std::array<int64_t, layout::max_rank>;

template <class... Cause>
[[noreturn]] void refuse(std::string_view title, const Cause&... cause) {
  throw argument_error(title, text(cause...));
}

sequence walk_of(const void* data, const joint_layout& joint, const axis_values& strides) {
  return in_row_major_order({data, 1, 1,
                             layout::strided(std::span(joint.shape).first(joint.rank),
                                             std::span(strides).first(joint.rank)),
                             device_kind::cpu});
}

void check_index(const context& ctx, std::string_view title, const array_view& index,
                 const operand& output) {
  if (is_float(index.type)) refuse(title, "index is ", name(index.type), "; it must hold integers");
  check_operand(ctx, title, "index", operand_of(index));
  check_apart(title, operand_of(index), output, "index");
}

/// How the output's axes follow from the inputs'.
struct output_axes {
  /// The axis that the groups replace, or -1 if they replace all.
  int along;
  int64_t groups;
  /// Whether the groups are the output's last axis, wherever `along` is.
  bool groups_last;
};

/// `keys` has the inputs' shape, or one item for each place along the axis.
indexed_call call_of(const context& ctx, std::string_view title, const joint_inputs& inputs,
                     const array_view& keys, const output_axes& out) {
  const joint_layout& joint = inputs.joint;
  indexed_call call{.title = title, .inputs = inputs, .map = {}, .row_index = std::nullopt};
  cell_map& map = call.map;
  map.groups = out.groups;
  map.key_count = keys.layout.size();
  map.fault = ctx.state().backend->fault_word();

  const bool has_each = keys.layout.rank() == joint.rank;
  if (has_each && joint.rank > 1 && keys.layout.stride(joint.rank - 1) == 0)
    map.key_copies = larger<int64_t>(joint.shape[joint.rank - 1], 1);
  axis_values key_strides{};
  axis_values cell_strides{};
  map.cells = out.groups_last ? out.groups : 1;
  for (int i = joint.rank - 1; i >= 0; --i) {
    if (has_each || i == out.along) key_strides[i] = keys.layout.stride(has_each ? i : 0);
    if (!has_each && i > out.along) map.key_repeats *= joint.shape[i];
    if (i == out.along && !out.groups_last) {
      map.group_step = map.cells;
      map.cells = layout({map.cells, out.groups}).size();
    } else if (i != out.along && out.along >= 0) {
      cell_strides[i] = map.cells;
      map.cells = layout({map.cells, joint.shape[i]}).size();
    }
  }
  map.keys = {walk_of(keys.data, joint, key_strides), keys.type};
  map.first_cells = walk_of(nullptr, joint, cell_strides);
  if (keys.layout.rank() == 1 && out.along == 0) call.row_index = keys;
  if (out.groups == 0 && map.positions() > 0)
    refuse(title, "index[0] has no groups to choose from");
  return call;
}

void check_length(std::string_view title, const array_view& index, int64_t length) {
  if (index.layout.rank() != 1 || index.layout.size() != length)
    refuse(title, "index has ", index.layout.size(), " items on ", index.layout.rank(),
           " axes; it must have ", length, " on one axis");
}

void check_edges(const context& ctx, std::string_view title, const array_view& edges) {
  check_operand(ctx, title, "edges", operand_of(edges));
  if (edges.layout.rank() != 1 || edges.layout.size() < 2 ||
      !in_row_major_order(operand_of(edges)).contiguous())
    refuse(title, "edges must be one contiguous axis of two items or more");
}

void count_in_bins(const context& ctx, std::string_view title, const array_view& keys,
                   const array_view* edges, const output_view& counts,
                   const histogram_options& options) {
  const profiler_range range(title);
  const operand output = operand_of(counts);
  const grouping all;
  const segmented_options none;
  if (edges == nullptr) check_index(ctx, title, keys, output);
  if (counts.layout.rank() == 0) refuse(title, "counts has no axis for the bins");
  if (!options.weights && counts.type != dtype::i64)
    refuse(title, "counts is ", name(counts.type), "; without weights it must be i64");

  joint_inputs inputs = checked_inputs(ctx, {title, op::sum, keys, nullptr, all, counts, none},
                                       options.weights ? &*options.weights : nullptr);
  if (!options.weights) inputs.arrays.data[items_role] = nullptr;

  const int64_t bins =
      edges != nullptr ? edges->layout.size() - 1 : counts.layout.extent(counts.layout.rank() - 1);
  if (edges != nullptr) check_edges(ctx, title, *edges);
  const int along = options.along ? checked_axis(title, keys.layout, options.along->index) : -1;
  indexed_call call = call_of(ctx, title, inputs, keys, {along, bins, true});
  call.row_index.reset();
  call.wanted = options.weights ? goal::reduce : goal::count;
  const array_view typed(nullptr, options.weights ? options.weights->type : dtype::i64, 0,
                         ctx.kind());
  call.results = checked_results(ctx, {title, op::sum, typed, nullptr, all, counts, none});
  if (edges != nullptr) {
    check_apart(title, operand_of(*edges), output, "edges");
    const bin_edges& given = call.map.edges = {edges->data, edges->type, keys.type};
    if (!options.weights && along < 0) call.map.keys.places = in_memory_order(operand_of(keys));
    for (int64_t i = 0; ctx.kind() == device_kind::cpu && i <= bins; ++i) {
      if (!given.is_good(i))
        refuse(title, "edges[", i, "] is ", given[i], ", which is out of order");
    }
  }
  run(ctx, call, output);
}

}  // namespace

walked_array indexed_call::walk(role array) const {
  const slicing& arrays = inputs.arrays;
  const sequence places = in_row_major_order(inputs.operand_of(array, device_kind::cpu));
  if (array == take_role) return {places, arrays.take.wide ? dtype::i64 : dtype::i32};
  return {places, array == mask_role ? dtype::boolean : arrays.type};
}

indexed_call call_by_rows(const context& ctx, std::string_view title, const joint_inputs& inputs,
                          const by_index& groups, const operand& output) {
  if (inputs.joint.rank == 0) refuse(title, "input has 0 axes, so it has no rows to group");
  if (groups.groups < 0) refuse(title, "groups is ", groups.groups, "; it must not be negative");
  check_index(ctx, title, groups.index, output);
  check_length(title, groups.index, inputs.joint.shape[0]);
  return call_of(ctx, title, inputs, groups.index, {0, groups.groups, false});
}

void check_index_values(const context& ctx, const indexed_call& call) {
  const cell_map& map = call.map;
  if (map.edges) return;
  const sequence keys =
      call.row_index ? in_row_major_order(operand_of(*call.row_index)) : map.keys.places;
  const std::optional<int64_t> bad = first_outside(ctx, keys, map.keys.type, map.groups);
  if (!bad) return;
  const std::uint64_t bits = walked_array(keys, map.keys.type).bits_at(*bad);
  refuse(call.title, "index[", call.row_index ? *bad : map.key_place(*bad), "] is ",
         map.keys.type == dtype::u64 ? text(bits) : text(integer_value(bits, map.keys.type)),
         ", outside 0 to ", map.groups - 1);
}

void run(const context& ctx, const indexed_call& call, const operand& output) {
  segmented::check_result_array(call.title, output,
                                layout({call.map.cells, call.results.width}).size());
  if (call.map.cells == 0) return;
  auto reduce_in_table = cpu::reduce_in_table;
  if constexpr (with_cuda) {
    if (ctx.kind() == device_kind::cuda) reduce_in_table = gpu::reduce_in_table;
  }
  if (call.map.positions() == 0 || !reduce_in_table(ctx, call)) reduce_by_sorting(ctx, call);
}

}  // namespace warpwright::detail::reduce::indexed

namespace warpwright {

namespace indexed = detail::reduce::indexed;

void bincount(const context& ctx, const array_view& index, const output_view& counts,
              const histogram_options& options) {
  indexed::count_in_bins(ctx, "bincount", index, nullptr, counts, options);
}

void histogram(const context& ctx, const array_view& input, const array_view& edges,
               const output_view& counts, const histogram_options& options) {
  indexed::count_in_bins(ctx, "histogram", input, &edges, counts, options);
}

void even_edges(const context& ctx, double low, double high, const output_view& edges) {
  constexpr std::string_view title = "even_edges";
  const detail::profiler_range range(title);
  indexed::check_edges(ctx, title, edges);
  if (!is_float(edges.type))
    indexed::refuse(title, "edges is ", name(edges.type), "; it must be a float");
  if (!std::isfinite(high - low) || high < low)
    indexed::refuse(title, "the range is ", low, " to ", high, "; it must be finite and rise");
  if (detail::scratch_lease(ctx, title, {}).measuring()) return;
  const std::int64_t count = edges.layout.size();
  indexed::run_step(ctx, title, count,
                    indexed::even_edge_step{low, high, count - 1, edges.data, edges.type});
}

void index_add(const context& ctx, const array_view& input, const array_view& index,
               const output_view& destination, axis along) {
  constexpr std::string_view title = "index_add";
  const detail::profiler_range range(title);
  const detail::operand output = detail::operand_of(destination);
  const layout& shape = input.layout;
  const int chosen = detail::checked_axis(title, shape, along.index);
  if (destination.type != input.type || input.type == dtype::boolean)
    indexed::refuse(title, "input is ", name(input.type), " and destination is ",
                    name(destination.type), "; they must be numbers of one dtype");
  bool fits = destination.layout.rank() == shape.rank();
  for (int i = 0; fits && i < shape.rank(); ++i)
    fits = i == chosen || destination.layout.extent(i) == shape.extent(i);
  if (!fits)
    indexed::refuse(title, "destination must have the input's shape, but for axis ", chosen);
  indexed::check_index(ctx, title, index, output);
  if (!detail::same_shape(index.layout, shape))
    indexed::check_length(title, index, shape.extent(chosen));

  const grouping all;
  const segmented_options none;
  const detail::reduce::grouped_request request{title, op::sum,     input, nullptr,
                                                all,   destination, none};
  indexed::indexed_call call = indexed::call_of(ctx, title, checked_inputs(ctx, request), index,
                                                {chosen, destination.layout.extent(chosen), false});
  call.wanted = indexed::goal::add;
  detail::check_operand(ctx, title, "destination", output);
  call.results = {.data = destination.data,
                  .operation = op::sum,
                  .type = destination.type,
                  .holds_states = false,
                  .item_bytes = static_cast<int>(output.item_bytes),
                  .width = 1,
                  .pair_stride = 1,
                  .ddof = 0,
                  .fill = 0};
  run(ctx, call, output);
}

}  // namespace warpwright

#include <warpwright/detail/scan_task.hpp>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include <warpwright/detail/checks.hpp>
#include <warpwright/detail/slices.hpp>

#include "core/text.hpp"

namespace warpwright::detail {
namespace {

constexpr std::string_view operation = "scan";

operand with_axis_last(operand array, int axis) {
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  for (int i = 0; i < array.layout.rank(); ++i) {
    const int from = i + 1 == array.layout.rank() ? axis : i + (i >= axis ? 1 : 0);
    shape.push_back(array.layout.extent(from));
    strides.push_back(array.layout.stride(from));
  }
  array.layout = layout::strided(shape, strides);
  return array;
}

/// Each axis must step clear of all the smaller ones, as in any slice of a dense array.
void check_items_apart(const operand& output) {
  const sequence items = in_memory_order(output);
  std::int64_t reach = 0;
  for (int axis = items.rank - 1; axis >= 0; --axis) {
    if (items.strides[axis] <= reach)
      throw argument_error(operation, "output's items share an address");
    reach += items.strides[axis] * (items.shape[axis].value - 1);
  }
}

bool same_places(const sequence& a, const sequence& b) {
  const auto same_axis = [&](int axis) {
    return a.strides[axis] == b.strides[axis] && a.shape[axis].value == b.shape[axis].value;
  };
  bool same = a.data == b.data && a.rank == b.rank;
  for (int axis = 0; same && axis < a.rank; ++axis) same = same_axis(axis);
  return same;
}

bool same_shape(const layout& a, const layout& b) {
  bool same = a.rank() == b.rank();
  for (int axis = 0; same && axis < a.rank(); ++axis) same = a.extent(axis) == b.extent(axis);
  return same;
}

column_shape columns_of(const operand& input, const operand& output, int axis) {
  column_shape shape{};
  for (const operand* array : {&input, &output}) {
    const auto outer = merge_axes(*array, 0, axis);
    const auto inner = merge_axes(*array, axis + 1, array->layout.rank());
    if (!outer || !inner || inner->stride != 1) return {};
    (array == &input ? shape.input : shape.output) = {outer->stride, array->layout.stride(axis)};
    shape.matrices = outer->extent;
    shape.columns = inner->extent;
  }
  shape.rows = input.layout.extent(axis);
  return shape;
}

}  // namespace

scan_task checked_scan(const context& ctx, const operand& input, const segments* cut,
                       const operand& output, bool exclusive) {
  check_operand(ctx, operation, "input", input);
  check_operand(ctx, operation, "output", output);
  const std::int64_t count = input.layout.size();
  if (output.layout.size() != count) {
    throw argument_error(operation,
                         text("output has ", output.layout.size(), " items; it must have ", count));
  }
  check_items_apart(output);

  scan_task task{in_row_major_order(input),
                 in_row_major_order(output),
                 divisor(std::max<std::int64_t>(count, 1)),
                 {},
                 {},
                 exclusive};
  const bool in_place =
      input.item_bytes == output.item_bytes && same_places(task.input, task.output);
  if (!in_place) check_apart(operation, input, output);
  if (cut == nullptr) return task;

  if (cut->offsets) {
    if (input.layout.rank() != 1)
      throw argument_error(operation, "with offsets, input must have one axis");
    task.offsets =
        checked_offsets(ctx, operation, *cut->offsets, input, output, coverage::all_rows);
    return task;
  }
  const int axis = checked_axis(operation, input.layout, cut->along);
  if (!same_shape(input.layout, output.layout))
    throw argument_error(operation, "output must have the input's shape");
  task.input = in_row_major_order(with_axis_last(input, axis));
  task.output = in_row_major_order(with_axis_last(output, axis));
  task.row_length = divisor(std::max<std::int64_t>(input.layout.extent(axis), 1));
  task.by_columns = columns_of(input, output, axis);
  return task;
}

}  // namespace warpwright::detail

#include <warpwright/detail/scan/task.hpp>

#include <algorithm>

#include <warpwright/detail/core/checks.hpp>

#include "core/places.hpp"

namespace warpwright::detail::scan {
namespace {

column_shape columns_of(const operand& input, const operand& output, int axis) {
  column_shape shape{};
  for (const operand* array : {&input, &output}) {
    const auto outer = merge_axes(*array, 0, axis);
    const auto inner = merge_axes(*array, axis + 1, array->layout.rank());
    if (!outer || !inner || inner->stride != 1) return {};
    column_shape::strides& strides = array == &input ? shape.input : shape.output;
    strides.matrix = outer->stride;
    strides.row = array->layout.stride(axis);
    shape.matrices = outer->extent;
    shape.columns = inner->extent;
  }
  shape.rows = input.layout.extent(axis);
  return shape;
}

}  // namespace

scan_task checked_scan(const context& ctx, const operand& input, const segments* cut,
                       const operand& output, bool exclusive,
                       const std::optional<array_view>& live) {
  const std::string_view operation = scan_title(cut != nullptr);
  check_operand(ctx, operation, "input", input);
  check_operand(ctx, operation, "output", output);
  const std::int64_t count = input.layout.size();
  check_output_size(operation, output, count);
  check_items_apart(operation, output);

  scan_task task{in_row_major_order(input),
                 in_row_major_order(output),
                 divisor(std::max<std::int64_t>(count, 1)),
                 {},
                 {},
                 exclusive,
                 cut != nullptr};
  if (!same_places(input, output)) check_apart(operation, input, output);
  task.live = checked_count(ctx, operation, live, cut != nullptr, {output});
  if (ctx.kind() == device_kind::cpu) task.input.count = task.output.count = task.live.of(count);
  if (cut == nullptr) return task;

  if (cut->offsets) {
    if (input.layout.rank() != 1)
      throw argument_error(operation, "with offsets, input must have one axis");
    task.offsets = checked_offsets(ctx, operation, *cut->offsets, input, output);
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

}  // namespace warpwright::detail::scan

#include <warpwright/detail/scan/task.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

#include <warpwright/detail/core/checks.hpp>

#include "core/places.hpp"

namespace warpwright::detail::scan {
namespace {

constexpr int no_axis = -1;

/// With one axis reversed, or with `no_axis` all of them.
operand reversed(operand array, int axis) {
  if (array.layout.size() == 0) return array;
  std::array<std::int64_t, layout::max_rank> shape{};
  std::array<std::int64_t, layout::max_rank> strides{};
  std::int64_t first = 0;
  for (int i = 0; i < array.layout.rank(); ++i) {
    shape[i] = array.layout.extent(i);
    strides[i] = array.layout.stride(i);
    if (axis != no_axis && i != axis) continue;
    first += (shape[i] - 1) * strides[i];
    strides[i] = -strides[i];
  }
  const auto rank = static_cast<std::size_t>(array.layout.rank());
  array.layout = layout::strided({shape.data(), rank}, {strides.data(), rank});
  array.data = static_cast<const std::byte*>(array.data) +
               (first * static_cast<std::int64_t>(array.item_bytes));
  return array;
}

/// Empty if the other axes cannot be joined into two.
column_shape columns_of(const layout& input, const layout& output, int axis) {
  if (input.size() == 0) return {};
  struct joint_axis {
    std::int64_t extent = 1;
    std::int64_t input = 0;
    std::int64_t output = 0;
  };
  std::array<joint_axis, layout::max_rank> others;
  for (int i = 0; i < input.rank(); ++i) {
    if (i != axis && input.extent(i) > 1)
      others[i] = {input.extent(i), input.stride(i), output.stride(i)};
  }
  std::ranges::sort(others, {}, [](const joint_axis& each) { return std::abs(each.output); });
  std::array<joint_axis, 2> joined;
  std::size_t count = 0;
  for (const joint_axis& next : others) {
    if (next.extent == 1) continue;
    joint_axis& last = joined[count == 0 ? 0 : count - 1];
    if (count > 0 && next.input == last.input * last.extent &&
        next.output == last.output * last.extent) {
      last.extent *= next.extent;
    } else if (count < joined.size()) {
      joined[count++] = next;
    } else {
      return {};
    }
  }

  const joint_axis rows{input.extent(axis), input.stride(axis), output.stride(axis)};
  const auto is_inner = [](std::int64_t stride, std::int64_t row_stride) {
    return stride != 0 && std::abs(stride) < std::abs(row_stride);
  };
  auto [columns, matrices] = joined;
  if (!is_inner(columns.output, rows.output) && is_inner(matrices.input, rows.input) &&
      !is_inner(columns.input, matrices.input))
    std::swap(columns, matrices);
  return {matrices.extent * columns.extent,
          divisor(columns.extent),
          rows.extent,
          {matrices.input, rows.input, columns.input},
          {matrices.output, rows.output, columns.output},
          is_inner(columns.input, rows.input) || is_inner(columns.output, rows.output)};
}

}  // namespace

scan_task checked_scan(const context& ctx, const operand& input, const segments* cut,
                       const operand& output, bool exclusive, bool reverse,
                       const std::optional<array_view>& live) {
  const std::string_view operation = scan_title(cut != nullptr);
  check_operand(ctx, operation, "input", input);
  check_operand(ctx, operation, "output", output);
  const std::int64_t count = input.layout.size();
  check_output_size(operation, output, count);
  check_items_apart(operation, output);

  if (!same_places(input, output)) check_apart(operation, input, output);

  scan_task task{};
  task.row_length = divisor(std::max<std::int64_t>(count, 1));
  task.exclusive = exclusive;
  task.reverse = reverse;
  task.segmented = cut != nullptr;
  task.live = checked_count(ctx, operation, live, cut != nullptr, {output});
  int axis = no_axis;
  if (cut != nullptr && cut->offsets) {
    if (input.layout.rank() != 1)
      throw argument_error(operation, "with offsets, input must have one axis");
    task.offsets = {checked_offsets(ctx, operation, *cut->offsets, input, output), reverse};
  } else if (cut != nullptr) {
    axis = checked_axis(operation, input.layout, cut->along);
    if (!same_shape(input.layout, output.layout))
      throw argument_error(operation, "output must have the input's shape");
    task.row_length = divisor(std::max<std::int64_t>(input.layout.extent(axis), 1));
    task.by_columns = columns_of(input.layout, output.layout, axis);
  }

  operand from = input;
  operand to = output;
  if (reverse) {
    // Reversing the order of the rows too keeps a contiguous array in one stretch.
    const int turned = task.by_columns.lie_across ? axis : no_axis;
    from = reversed(input, turned);
    to = reversed(output, turned);
    if (axis != no_axis) task.by_columns = columns_of(from.layout, to.layout, axis);
  }
  task.input = in_row_major_order(axis != no_axis ? with_axis_last(from, axis) : from);
  task.output = in_row_major_order(axis != no_axis ? with_axis_last(to, axis) : to);
  return task;
}

}  // namespace warpwright::detail::scan

#include <warpwright/detail/segmented/slices.hpp>

#include <utility>

#include <warpwright/detail/core/checks.hpp>

#include "core/places.hpp"
#include "core/text.hpp"

namespace warpwright::detail::segmented {

void check_result_array(std::string_view operation, const operand& output, std::int64_t results) {
  check_output_size(operation, output, results);
  if (!in_row_major_order(output).contiguous())
    throw argument_error(operation, "output must be contiguous");
}

slice_grid checked_slices(const context& ctx, std::string_view operation, const operand& input,
                          const segments& cut, const operand& output) {
  check_operand(ctx, operation, "input", input);
  check_operand(ctx, operation, "output", output);
  check_apart(operation, input, output);

  slice_grid grid{};
  if (cut.offsets) grid.offsets = checked_offsets(ctx, operation, *cut.offsets, input, output);
  const int axis = checked_axis(operation, input.layout, cut.along);
  auto outer = merge_axes(input, 0, axis);
  auto inner = merge_axes(input, axis + 1, input.layout.rank());
  if (!outer || !inner) {
    throw argument_error(operation, text("input's axes on each side of axis ", axis,
                                         " must be evenly spaced, as one axis is"));
  }
  grid.data = input.data;
  grid.rows = input.layout.extent(axis);
  grid.row_stride = grid.rows > 1 ? input.layout.stride(axis) : 1;
  // If only one side of the axis has other axes, they may serve as segments or as columns, with the
  // results in the same order. Choose by which axis is contiguous.
  if (!cut.offsets && (grid.row_stride == 1 ? outer->extent == 1 : inner->extent == 1))
    std::swap(outer, inner);
  grid.segments = cut.offsets ? grid.offsets.segments : outer->extent;
  grid.segment_stride = outer->stride;
  grid.columns = inner->extent;
  grid.column_stride = inner->stride;

  check_result_array(operation, output, layout({grid.segments, grid.columns}).size());
  return grid;
}

}  // namespace warpwright::detail::segmented

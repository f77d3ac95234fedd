#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <warpwright/detail/core/operand.hpp>

// Where an array's items lie.

namespace warpwright::detail {

operand with_axis_last(operand array, int axis);

/// Axes `[begin, end)` of an array as one, if their strides allow it.
struct merged_axes {
  std::int64_t extent;
  std::int64_t stride;
};
std::optional<merged_axes> merge_axes(const operand& array, int begin, int end);

/// Throws unless each axis's stride exceeds the span of the axes with smaller strides, as it does
/// in any slice of a dense array.
void check_items_apart(std::string_view operation, const operand& output);

/// The two are the very same items, in the same row-major order.
bool same_places(const operand& first, const operand& second);

bool same_shape(const layout& a, const layout& b);

}  // namespace warpwright::detail

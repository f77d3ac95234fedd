#pragma once

#include <string_view>

#include <warpwright/detail/operand.hpp>

// Where an array's items lie, for operations whose output has the input's shape.

namespace warpwright::detail {

operand with_axis_last(operand array, int axis);

/// Each axis must step clear of all the smaller ones, as in any slice of a dense array.
void check_items_apart(std::string_view operation, const operand& output);

/// The two are the very same items, in the same row-major order.
bool same_places(const operand& first, const operand& second);

bool same_shape(const layout& a, const layout& b);

}  // namespace warpwright::detail

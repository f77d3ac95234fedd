#include "core/places.hpp"

#include <array>
#include <vector>

#include <warpwright/detail/core/sequence.hpp>

namespace warpwright::detail {

operand with_axis_last(operand array, int axis) {
  const auto rank = static_cast<std::size_t>(array.layout.rank());
  std::array<std::int64_t, layout::max_rank> shape{};
  std::array<std::int64_t, layout::max_rank> strides{};
  for (int i = 0; i < array.layout.rank(); ++i) {
    const int from = i + 1 == array.layout.rank() ? axis : i + (i >= axis ? 1 : 0);
    shape[i] = array.layout.extent(from);
    strides[i] = array.layout.stride(from);
  }
  array.layout = layout::strided({shape.data(), rank}, {strides.data(), rank});
  return array;
}

std::optional<merged_axes> merge_axes(const operand& array, int begin, int end) {
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  for (int axis = begin; axis < end; ++axis) {
    shape.push_back(array.layout.extent(axis));
    strides.push_back(array.layout.stride(axis));
  }
  operand part = array;
  part.layout = layout::strided(shape, strides);
  const sequence merged = in_row_major_order(part);
  if (merged.rank > 1 && array.layout.size() > 0) return std::nullopt;
  return merged_axes{merged.count, merged.count > 1 ? merged.row_stride() : 0};
}

void check_items_apart(std::string_view operation, const operand& output) {
  const sequence items = in_memory_order(output);
  std::int64_t reach = 0;
  for (int axis = items.rank - 1; axis >= 0; --axis) {
    if (items.strides[axis] <= reach)
      throw argument_error(operation, "output's items share an address");
    reach += items.strides[axis] * (items.shape[axis].value - 1);
  }
}

bool same_places(const operand& first, const operand& second) {
  const sequence a = in_row_major_order(first);
  const sequence b = in_row_major_order(second);
  const auto same_axis = [&](int axis) {
    return a.strides[axis] == b.strides[axis] && a.shape[axis].value == b.shape[axis].value;
  };
  bool same = first.item_bytes == second.item_bytes && a.data == b.data && a.rank == b.rank;
  for (int axis = 0; same && axis < a.rank; ++axis) same = same_axis(axis);
  return same;
}

bool same_shape(const layout& a, const layout& b) {
  bool same = a.rank() == b.rank();
  for (int axis = 0; same && axis < a.rank(); ++axis) same = a.extent(axis) == b.extent(axis);
  return same;
}

}  // namespace warpwright::detail

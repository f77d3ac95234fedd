#include <warpwright/detail/core/sequence.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <functional>

namespace warpwright::detail {
namespace {

struct axis {
  std::int64_t extent = 1;
  std::int64_t stride = 0;
};

/// Unused axes have extent 1.
using axis_list = std::array<axis, layout::max_rank>;

axis_list axes_of(const layout& shape) {
  axis_list axes;
  for (int i = 0; i < shape.rank(); ++i) {
    if (shape.extent(i) > 1) axes[i] = {shape.extent(i), shape.stride(i)};
  }
  return axes;
}

/// Drops axes of extent 1, and joins each axis that continues the one before it.
sequence merged(const void* data, std::int64_t count, const axis_list& axes) {
  sequence result{.data = data, .count = count, .rank = 1, .shape = {}, .strides = {1}};
  if (count < 2) return result;
  result.rank = 0;
  for (const axis& next : axes) {
    if (next.extent == 1) continue;
    if (result.rank == 0 || result.row_stride() != next.stride * next.extent) ++result.rank;
    result.shape[result.rank - 1] = divisor(result.shape[result.rank - 1].value * next.extent);
    result.strides[result.rank - 1] = next.stride;
  }
  return result;
}

}  // namespace

sequence in_row_major_order(const operand& array) {
  return merged(array.data, array.layout.size(), axes_of(array.layout));
}

sequence in_memory_order(const operand& array) {
  axis_list axes = axes_of(array.layout);
  for (axis& each : axes) each.stride = std::abs(each.stride);
  // A broadcast axis goes outermost, so that the inner ones keep their long rows.
  std::ranges::sort(axes, std::greater{}, [](const axis& each) {
    return each.stride == 0 ? layout::max_size + 1 : each.stride;
  });
  const auto lowest = offsets_of(array.layout).lowest * static_cast<std::int64_t>(array.item_bytes);
  return merged(static_cast<const std::byte*>(array.data) + lowest, array.layout.size(), axes);
}

}  // namespace warpwright::detail

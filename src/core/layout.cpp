#include <warpwright/layout.hpp>

#include <algorithm>

#include <warpwright/detail/core/operand.hpp>

#include "core/text.hpp"

namespace warpwright {

using detail::text;

layout::layout(std::span<const std::int64_t> shape) {
  if (shape.size() > max_rank) {
    throw argument_error("layout",
                         text("shape has ", shape.size(), " axes; the limit is ", max_rank));
  }
  rank_ = static_cast<int>(shape.size());
  std::int64_t stride = 1;
  for (int axis = rank_ - 1; axis >= 0; --axis) {
    const std::int64_t extent = shape[axis];
    if (extent < 0) throw argument_error("layout", text("axis ", axis, " has extent ", extent));
    if (extent > max_size / stride) throw argument_error("layout", "shape holds over 2^56 items");
    shape_[axis] = extent;
    strides_[axis] = stride;
    stride *= std::max<std::int64_t>(extent, 1);
    size_ *= extent;
  }
}

layout layout::strided(std::span<const std::int64_t> shape, std::span<const std::int64_t> strides) {
  if (shape.size() != strides.size()) {
    throw argument_error(
        "layout", text("shape has ", shape.size(), " axes and strides has ", strides.size()));
  }
  layout result(shape);
  std::int64_t room = max_size;
  for (int axis = 0; axis < result.rank_; ++axis) {
    result.strides_[axis] = strides[axis];
    if (shape[axis] < 2) continue;
    const std::int64_t limit = room / (shape[axis] - 1);
    if (strides[axis] > limit || strides[axis] < -limit) {
      throw argument_error("layout", "strides span over 2^56 items");
    }
    room -= std::abs(strides[axis]) * (shape[axis] - 1);
  }
  return result;
}

layout layout::transposed() const {
  if (rank_ < 2) throw argument_error("layout", text("a transpose needs 2 axes, not ", rank_));
  layout result = *this;
  std::swap(result.shape_[rank_ - 2], result.shape_[rank_ - 1]);
  std::swap(result.strides_[rank_ - 2], result.strides_[rank_ - 1]);
  return result;
}

detail::offset_range detail::offsets_of(const layout& shape) {
  offset_range range;
  if (shape.size() == 0) return range;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t reach = shape.stride(axis) * (shape.extent(axis) - 1);
    (reach < 0 ? range.lowest : range.highest) += reach;
  }
  return range;
}

}  // namespace warpwright

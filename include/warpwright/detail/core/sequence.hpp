#pragma once

#include <cstdint>

#include <warpwright/detail/core/api.hpp>
#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/core/operand.hpp>
#include <warpwright/host_device.hpp>

namespace warpwright::detail {

/// An array's items numbered from 0, over as few axes as its strides allow. A row is a stretch of
/// the last axis.
struct sequence {
  const void* data;
  std::int64_t count;
  int rank;
  divisor shape[layout::max_rank];
  std::int64_t strides[layout::max_rank];

  struct place {
    std::int64_t offset;       ///< From `data`, in items.
    std::int64_t left_in_row;  ///< This item included.
  };

  WARPWRIGHT_HOST_DEVICE std::int64_t row_stride() const { return strides[rank - 1]; }
  WARPWRIGHT_HOST_DEVICE bool contiguous() const { return rank == 1 && strides[0] == 1; }

  WARPWRIGHT_HOST_DEVICE place locate(std::int64_t index) const {
    place found{0, count - index};
    WARPWRIGHT_NO_UNROLL
    for (int axis = rank - 1; axis > 0; --axis) {
      const std::int64_t outer = shape[axis].quotient(index);
      const std::int64_t position = index - (outer * shape[axis].value);
      if (axis == rank - 1) found.left_in_row = shape[axis].value - position;
      found.offset += position * strides[axis];
      index = outer;
    }
    found.offset += index * strides[0];
    return found;
  }
};

/// The last index varies fastest, as in NumPy's `ravel`.
WARPWRIGHT_API sequence in_row_major_order(const operand& array);

/// Numbers the items by rising address, for results that do not depend on order. A transposed or
/// reversed array is then read as fast as a row-major array.
WARPWRIGHT_API sequence in_memory_order(const operand& array);

}  // namespace warpwright::detail

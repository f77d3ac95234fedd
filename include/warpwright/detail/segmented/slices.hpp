#pragma once

#include <cstdint>
#include <string_view>

#include <warpwright/detail/core/api.hpp>
#include <warpwright/detail/core/offsets.hpp>
#include <warpwright/detail/core/sequence.hpp>
#include <warpwright/segments.hpp>

namespace warpwright::detail::segmented {

/// The rows of one segment.
struct slice {
  std::int64_t offset;  ///< Of its first row's first item.
  std::int64_t count;
};

/// Every way to cut an array, as one shape: segments of rows, each row of `columns` items. Each
/// segment and column has a result, at index `segment * columns + column`.
struct slice_grid {
  const void* data;
  std::int64_t segments;
  std::int64_t columns;
  /// The rows in each segment or, with offsets, in the whole array.
  std::int64_t rows;
  std::int64_t segment_stride;
  std::int64_t row_stride;
  std::int64_t column_stride;
  offset_table offsets;

  WARPWRIGHT_HOST_DEVICE std::int64_t results() const { return segments * columns; }
  WARPWRIGHT_HOST_DEVICE std::int64_t total_rows() const {
    return offsets ? rows : segments * rows;
  }
  /// Each slice's items are side by side.
  WARPWRIGHT_HOST_DEVICE bool contiguous() const { return columns == 1 && row_stride == 1; }

  /// A segment with bad offsets is empty.
  WARPWRIGHT_HOST_DEVICE slice between(std::int64_t begin, std::int64_t end) const {
    if (!offsets.spans(begin, end)) return {0, 0};
    return {begin * row_stride, end - begin};
  }

  WARPWRIGHT_HOST_DEVICE slice operator[](std::int64_t segment) const {
    return offsets ? between(offsets[segment], offsets[segment + 1])
                   : slice{segment * segment_stride, rows};
  }
};

/// `output` is contiguous, with `results` items.
void check_result_array(std::string_view operation, const operand& output, std::int64_t results);

/// Checks all that a segmented reduction asks of its arguments, dtypes aside.
WARPWRIGHT_API slice_grid checked_slices(const context& ctx, std::string_view operation,
                                         const operand& input, const segments& cut,
                                         const operand& output);

}  // namespace warpwright::detail::segmented

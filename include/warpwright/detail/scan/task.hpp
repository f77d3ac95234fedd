#pragma once

#include <cstdint>

#include <warpwright/detail/core/api.hpp>
#include <warpwright/detail/core/live_count.hpp>
#include <warpwright/detail/core/offsets.hpp>
#include <warpwright/detail/core/sequence.hpp>
#include <warpwright/segments.hpp>

namespace warpwright::detail::scan {

/// What a thread of a GPU scan keeps in shared memory.
inline constexpr int scan_row_bytes = 128;

template <class T>
concept fits_scan_tile = sizeof(T) <= scan_row_bytes && alignof(T) <= 16;

/// A scan down the columns of matrices whose rows are contiguous.
struct column_shape {
  struct strides {
    std::int64_t matrix;
    std::int64_t row;
  };

  std::int64_t matrices;
  std::int64_t rows;
  /// 0 if the scan is not of this kind.
  std::int64_t columns;
  strides input;
  strides output;
};

/// The function that the user called.
constexpr std::string_view scan_title(bool segmented) {
  return segmented ? "segmented_scan" : "scan";
}

/// A scan whose arguments have been checked. Unless it is by columns, it runs through `input` in
/// order, and starts afresh at each head: the first item of a row or of a segment.
struct scan_task {
  sequence input;
  sequence output;
  /// The whole count, unless the scan is along an axis.
  divisor row_length;
  offset_table offsets;
  column_shape by_columns;
  bool exclusive;
  bool segmented;
  /// On the CPU, `input` and `output` are already truncated to this count.
  live_count live = {};

  std::string_view title() const { return scan_title(segmented); }

  template <class T>
  WARPWRIGHT_HOST_DEVICE T* output_data() const {
    return static_cast<T*>(const_cast<void*>(output.data));
  }
};

/// Checks all that a scan asks of its arguments, dtypes aside. `cut` is null for a whole array.
WARPWRIGHT_API scan_task checked_scan(const context& ctx, const operand& input, const segments* cut,
                                      const operand& output, bool exclusive,
                                      const std::optional<array_view>& live);

}  // namespace warpwright::detail::scan

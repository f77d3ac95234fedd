#pragma once

#include <cstdint>
#include <cstdlib>

#include <warpwright/detail/core/api.hpp>
#include <warpwright/detail/core/live_count.hpp>
#include <warpwright/detail/core/offsets.hpp>
#include <warpwright/detail/core/sequence.hpp>
#include <warpwright/segments.hpp>

namespace warpwright::detail::scan {

/// The largest item or result.
inline constexpr int scan_row_bytes = 128;

template <class T>
concept fits_scan_tile = sizeof(T) <= scan_row_bytes && alignof(T) <= 16;

/// A scan along an axis, as one down the columns of matrices.
struct column_shape {
  struct strides {
    std::int64_t matrix;
    std::int64_t row;
    std::int64_t column;

    bool runs_down_columns() const { return std::abs(row) < std::abs(column); }
  };

  /// The columns of all the matrices; 0 if the arrays have no such form.
  std::int64_t count;
  /// Of one matrix.
  divisor columns;
  std::int64_t rows;
  strides input;
  strides output;
  /// Neighbouring columns are closer than neighbouring rows, in the input or in the output.
  bool lie_across;

  /// Where one of the `count` columns starts.
  WARPWRIGHT_HOST_DEVICE std::int64_t top(const strides& array, std::int64_t column) const {
    const std::int64_t matrix = columns.quotient(column);
    return (matrix * array.matrix) + ((column - (matrix * columns.value)) * array.column);
  }
};

/// Offsets in the order of the scan, which for a reverse scan is that of their mirror image.
struct scan_offsets {
  offset_table table;
  bool mirrored;

  WARPWRIGHT_HOST_DEVICE explicit operator bool() const { return static_cast<bool>(table); }
  WARPWRIGHT_HOST_DEVICE std::int64_t count() const { return table.segments + 1; }

  WARPWRIGHT_HOST_DEVICE std::int64_t index_in_table(std::int64_t index) const {
    return mirrored ? table.segments - index : index;
  }
  /// From an offset of the table to one of the scan, or back. Bad offsets wrap round.
  WARPWRIGHT_HOST_DEVICE std::int64_t mirror(std::int64_t offset) const {
    return mirrored ? static_cast<std::int64_t>(table.rows - static_cast<std::uint64_t>(offset))
                    : offset;
  }
  WARPWRIGHT_HOST_DEVICE std::int64_t operator[](std::int64_t index) const {
    return mirror(table[index_in_table(index)]);
  }

  /// The first index in `[begin, end)` whose offset is `item` or more, or else `end`. Even with bad
  /// offsets, the result never decreases as `item` increases.
  WARPWRIGHT_HOST_DEVICE std::int64_t first_from(std::int64_t item, std::int64_t begin,
                                                 std::int64_t end) const {
    return begin +
           first_where(end - begin, [&](std::int64_t i) { return (*this)[begin + i] >= item; });
  }

  /// As `first_from`, but quicker if the index is near `begin`.
  WARPWRIGHT_HOST_DEVICE std::int64_t next_from(std::int64_t item, std::int64_t begin,
                                                std::int64_t end) const {
    std::int64_t step = 1;
    for (; begin + step <= end && (*this)[begin + step - 1] < item; step *= 2) begin += step;
    return first_from(item, begin, smaller(begin + step - 1, end));
  }
};

/// The function that the user called.
constexpr std::string_view scan_title(bool segmented) {
  return segmented ? "segmented_scan" : "scan";
}

/// A scan whose arguments have been checked. Unless it goes by columns, it runs through `input` in
/// order, and starts afresh at each head: the first item of a row or of a segment. In a reverse
/// scan, `input` and `output` are reversed views.
struct scan_task {
  sequence input;
  sequence output;
  /// The whole count, unless the scan is along an axis.
  divisor row_length;
  scan_offsets offsets;
  column_shape by_columns;
  bool exclusive;
  bool reverse;
  bool segmented;
  live_count live = {};

  std::string_view title() const { return scan_title(segmented); }

  /// The items that the offsets or the live count leave to scan.
  WARPWRIGHT_HOST_DEVICE row_range covered() const {
    return in_scan_order(offsets ? offsets.table.covered() : row_range{0, live.of(input.count)});
  }
  WARPWRIGHT_HOST_DEVICE row_range in_scan_order(const row_range& items) const {
    return reverse ? row_range{input.count - items.end, input.count - items.begin} : items;
  }

  template <class T>
  WARPWRIGHT_HOST_DEVICE T* output_data() const {
    return static_cast<T*>(const_cast<void*>(output.data));
  }
};

/// Checks all that a scan asks of its arguments, dtypes aside. `cut` is null for a whole array.
WARPWRIGHT_API scan_task checked_scan(const context& ctx, const operand& input, const segments* cut,
                                      const operand& output, bool exclusive, bool reverse,
                                      const std::optional<array_view>& live);

}  // namespace warpwright::detail::scan

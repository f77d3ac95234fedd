#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <warpwright/detail/core/sequence.hpp>
#include <warpwright/detail/segmented/slices.hpp>

#include "reduce/slicing.hpp"

namespace warpwright::detail::reduce::cpu {

/// How the items reach the vectors.
enum class route : std::uint8_t {
  slices,            ///< Vectors run along each slice.
  columns,           ///< Neighbouring slices lie side by side, and each has a lane.
  gathered_columns,  ///< They are first copied so that they do.
};

/// Slices of one line, whose first items are evenly spaced.
struct strip {
  /// Of the first slice.
  segmented::slice rows;
  /// Counted from the first result that was asked for.
  int first_lane;
  int lanes;
};

/// The slices of a reduction over any axes, or by offsets. They are numbered in the order in which
/// they lie in memory, as lines of `columns` each.
struct slice_set {
  explicit slice_set(const slicing& given);

  const slicing& all;
  /// Whether the items come through a `stretch_reader`. Only `all`, `items.count`, `offsets`,
  /// `places`, `columns` and `chosen` then mean anything.
  bool selects;
  const std::byte* data;
  std::int64_t item_bytes;
  /// The bytes that the array spans.
  const std::byte* begin = nullptr;
  const std::byte* end = nullptr;
  /// The offsets of a slice's items from its first. With `offsets`, it has all the rows.
  sequence items;
  offset_table offsets;
  /// The offset of each line's first item.
  sequence line_starts;
  /// The index in the output of each result.
  sequence places;
  std::int64_t columns;
  std::int64_t column_stride;
  route chosen = route::slices;

  std::int64_t results() const { return places.count; }
  std::string_view route_name() const;

  /// Leaves out the place.
  slice_part part_of(std::int64_t result) const {
    if (!offsets) return {result, 0, items.count, 0};
    const std::int64_t width = all.counts[kept_side];
    const std::int64_t segment = width == 1 ? result : result / width;
    const row_range rows = offsets.bounds(segment);
    return {result - (segment * width), rows.begin, rows.end - rows.begin, 0};
  }

  segmented::slice rows_of(std::int64_t line) const {
    if (!offsets) return {line_starts.locate(line).offset, items.count};
    const std::int64_t first = offsets[line];
    return {first * items.strides[0], offsets[line + 1] - first};
  }

  /// Calls `visit(strip)` for the results `[first, first + count)`.
  template <class Visit>
  void for_each_strip(std::int64_t first, int count, Visit visit) const {
    std::int64_t line = first / columns;
    std::int64_t column = first % columns;
    for (int lane = 0; lane < count; ++line, column = 0) {
      const auto lanes = static_cast<int>(smaller<std::int64_t>(columns - column, count - lane));
      const segmented::slice rows = rows_of(line);
      visit(strip{{rows.offset + (column * column_stride), rows.count}, lane, lanes});
      lane += lanes;
    }
  }
};

/// Calls `visit(offset, count)` for the stretches of `items.row_stride()` that make up the `count`
/// items from index `first`.
template <class Visit>
void for_each_stretch(const sequence& items, std::int64_t first, std::int64_t count, Visit visit) {
  if (items.rank == 1) return visit(first * items.strides[0], count);
  const divisor& length = items.shape[items.rank - 1];
  const divisor& rows = items.shape[items.rank - 2];
  const std::int64_t step = items.strides[items.rank - 2];
  for (const std::int64_t end = first + count; first < end;) {
    // Up to the end of a plane of the last two axes, rows are evenly spaced.
    auto [offset, left] = items.locate(first);
    const std::int64_t row = length.quotient(first);
    for (std::int64_t i = row - (rows.quotient(row) * rows.value); i < rows.value && first < end;
         ++i) {
      visit(offset, smaller(left, end - first));
      first += left;
      offset += step - ((length.value - left) * items.row_stride());
      left = length.value;
    }
  }
}

}  // namespace warpwright::detail::reduce::cpu

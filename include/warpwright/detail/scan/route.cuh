#pragma once

#include <cstdint>
#include <string_view>

#include <warpwright/detail/core/grid_size.cuh>
#include <warpwright/detail/scan/narrow_scan.cuh>
#include <warpwright/detail/scan/task.hpp>

// Which kernels a scan runs on a GPU.

namespace warpwright::detail::scan {

enum class kernel_kind : std::uint8_t { tiles, tiles_by_offsets, columns, narrow_columns };

constexpr std::string_view name_of(kernel_kind kernel) {
  constexpr std::string_view names[] = {"tiles", "tiles_by_offsets", "columns", "narrow_columns"};
  return names[static_cast<int>(kernel)];
}

struct route {
  kernel_kind kernel;
  /// A scan by offsets whose output is its input checks the offsets before it writes anything.
  bool checks_first = false;
  /// Columns are cut into pieces of rows. With more than one piece, the kernel runs twice: first to
  /// total each piece, and then to scan it.
  std::int64_t piece_rows = 0;
  std::int64_t pieces = 0;
};

/// Columns are cut to give about this many threads. The cut follows from the shape alone, since it
/// groups a float scan's additions.
inline constexpr std::int64_t enough_column_threads = 1 << 17;
/// Shorter pieces would spend more on their totals than on their rows.
inline constexpr std::int64_t least_piece_rows = 64;

template <class Item, class Reducer>
route choose_route(const scan_task& task) {
  const column_shape& shape = task.by_columns;
  if (shape.columns == 0) {
    if (!task.offsets) return {kernel_kind::tiles};
    return {.kernel = kernel_kind::tiles_by_offsets,
            .checks_first = task.input.data == task.output.data};
  }

  // Rows that are a multiple of two sectors long already load efficiently in the plain kernel.
  const bool narrow = has_narrow_scan<Item, Reducer> && shape.columns < warp_width &&
                      shape.columns * sizeof(Item) % (line_bytes / 2) != 0 &&
                      shape.rows >= warp_width && shape.input.row == shape.columns &&
                      shape.output.row == shape.columns;
  const auto threads =
      smaller<std::int64_t>(enough_column_threads, max_partial_bytes / sizeof(state_of<Reducer>));
  const auto wanted = larger<std::int64_t>(threads / (shape.matrices * shape.columns), 1);
  const std::int64_t piece_rows = larger(divide_up(shape.rows, wanted), least_piece_rows);
  return {.kernel = narrow ? kernel_kind::narrow_columns : kernel_kind::columns,
          .piece_rows = piece_rows,
          .pieces = divide_up(shape.rows, piece_rows)};
}

}  // namespace warpwright::detail::scan

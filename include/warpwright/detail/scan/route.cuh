#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <warpwright/detail/scan/column_tile.cuh>
#include <warpwright/detail/scan/column_walk.cuh>
#include <warpwright/detail/scan/task.hpp>

// Which kernels a scan runs on a GPU. For a user's reducer it follows from the call alone and never
// from the GPU, since it sets how the items are grouped.

namespace warpwright::detail::scan {

enum class kernel_kind : std::uint8_t { tiles, tiles_by_offsets, column_tiles, columns };

constexpr std::string_view name_of(kernel_kind kernel) {
  constexpr std::string_view names[] = {"tiles", "tiles_by_offsets", "column_tiles", "columns"};
  return names[static_cast<int>(kernel)];
}

struct route {
  kernel_kind kernel;
  int threads = 0;
  bool has_short_rows = false;
  /// A scan by offsets whose output is its input checks the offsets before it writes anything.
  bool checks_first = false;
  /// Otherwise, if some tile could be crowded, a last kernel stands by to check them.
  bool checks_last = false;
  column_tiling tiling = {};
};

/// With so many words in a row of all the columns, a thread for each column keeps memory busy.
inline constexpr std::int64_t enough_words = 49152;
/// A thread walks down so few rows sooner than a block stages them.
inline constexpr std::int64_t few_rows = 32;
/// Up to this many items, it does so even if its loads do not coalesce, but then for fewer rows.
inline constexpr std::int64_t few_items = 1 << 17;
inline constexpr std::int64_t few_apart = 16;
/// Up to this many items, threads take short rows.
inline constexpr std::int64_t short_items = 1 << 20;
/// A short scan is spread over up to this many tiles, whose tree has one level.
inline constexpr std::int64_t spread_tiles = 32;
inline constexpr int least_threads = 64;
/// A tile's nodes may take this share of its input's size.
inline constexpr double scratch_share = 0.03;

/// A tile has at most `most_linked` columns, unless it has all their rows.
inline column_tiling tiling_for(const column_shape& shape, int row_items, int most_linked) {
  const std::int64_t in_matrix = shape.columns.value;
  const auto pieces_beside = [](int columns) { return ((scan_threads / columns) - 1) | 1; };
  // A few strips have even widths; more have widths that keep to whole sectors.
  const auto strips = divide_up<std::int64_t>(in_matrix, most_linked);
  int columns = strips <= 4 ? static_cast<int>(divide_up(in_matrix, strips)) : most_linked;
  int pieces = pieces_beside(columns);
  if (const auto needed = divide_up<std::int64_t>(shape.rows, row_items) | 1; needed <= pieces) {
    pieces = static_cast<int>(needed);
    const int step = strips == 1 ? columns : 8;
    columns = larger(columns, scan_threads / pieces / step * step);
    columns = static_cast<int>(smaller<std::int64_t>(columns, shape.count));
  }
  const auto width = [&](const column_shape::strides& array) {
    if (array.runs_down_columns()) return 1;
    return columns % in_matrix == 0 ? static_cast<int>(in_matrix) : columns;
  };
  // The radix leaves each of a column's threads one or two nodes to read.
  const int radix_bits = pieces < 32 ? 4 : 5;
  return {columns, pieces, radix_bits, width(shape.input), width(shape.output)};
}

template <class Kernels>
route choose_route(const scan_task& task, std::size_t most_shared_bytes) {
  using rows = typename Kernels::rows;
  const column_shape& shape = task.by_columns;
  const bool is_brief =
      task.input.count <= few_items && (!Kernels::may_regroup || shape.rows <= few_apart);
  if (shape.count > 0 && shape.rows <= few_rows && (shape.lie_across || is_brief))
    return {kernel_kind::columns, column_walk_threads};
  if (!shape.lie_across) {
    const bool is_short = !task.offsets && task.input.count <= short_items;
    const auto all_rows = divide_up<std::int64_t>(
        task.input.count, is_short ? Kernels::short_rows::row_items : rows::row_items);
    std::int64_t threads = scan_threads;
    if (Kernels::may_regroup && most_shared_bytes < std::size_t{3} * threads * rows::row_bytes)
      threads /= 2;
    if (Kernels::may_regroup && all_rows > threads)
      threads = smaller(threads,
                        round_up<std::int64_t>(divide_up(all_rows, spread_tiles), least_threads));
    route chosen{task.offsets ? kernel_kind::tiles_by_offsets : kernel_kind::tiles,
                 static_cast<int>(threads), is_short};
    chosen.checks_first = task.offsets && task.input.data == task.output.data;
    chosen.checks_last = task.offsets && !chosen.checks_first &&
                         task.offsets.count() > crowded_offsets * threads * rows::row_items;
    return chosen;
  }

  constexpr int item_bytes = sizeof(typename rows::item);
  const bool coalesces = !shape.input.runs_down_columns() && !shape.output.runs_down_columns() &&
                         shape.columns.value * item_bytes >= 32;
  if (coalesces && shape.count * divide_up(item_bytes, 4) >= enough_words)
    return {kernel_kind::columns, column_walk_threads};

  constexpr int node_bytes = tile_tree<typename Kernels::state>::node_bytes + Kernels::note_bytes;
  constexpr int fewest_threads = scan_threads - max_linked_columns;
  constexpr int row_items = rows::row_items;
  constexpr auto affordable =
      static_cast<int>(scratch_share * fewest_threads * row_items * item_bytes / node_bytes);
  constexpr int most_linked =
      smaller(affordable < 4 ? larger(affordable, 1) : affordable / 4 * 4, Kernels::linked_columns);
  const column_tiling tiling = tiling_for(shape, row_items, most_linked);
  return {.kernel = kernel_kind::column_tiles,
          .threads = round_up(tiling.columns * tiling.pieces, warp_width),
          .tiling = tiling};
}

}  // namespace warpwright::detail::scan

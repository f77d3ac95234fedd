#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

#include <warpwright/detail/segmented/plan.cuh>
#include <warpwright/detail/segmented/tall_plan.cuh>

// Which kernels a segmented reduction runs on a GPU. The first kernel sees every segment and
// reduces the short slices. The second reduces the long ones. Without offsets all slices have one
// length, so only one of the two runs.

namespace warpwright::detail::segmented {

enum class short_kernel : std::uint8_t {
  none,
  short_slices,
  short_columns,
  tiny_rows,
  tiny_slices,
  staged_slices,
  windowed_sums,
};

enum class long_kernel : std::uint8_t {
  none,
  long_slices,
  long_columns,
  tall_columns,
  tall_vectors
};

constexpr std::string_view name_of(short_kernel kernel) {
  constexpr std::string_view names[] = {"",
                                        "short_slices",
                                        "short_columns",
                                        "tiny_rows",
                                        "tiny_slices",
                                        "staged_slices",
                                        "windowed_sums"};
  return names[static_cast<int>(kernel)];
}

constexpr std::string_view name_of(long_kernel kernel) {
  constexpr std::string_view names[] = {"", "long_slices", "long_columns", "tall_columns",
                                        "tall_vectors"};
  return names[static_cast<int>(kernel)];
}

struct route {
  short_kernel first = short_kernel::none;
  long_kernel second = long_kernel::none;
  /// For `staged_slices`: the lanes that share a row.
  int staged_lanes = 0;
  /// For `windowed_sums`: the neighbouring segments that a warp takes.
  int run = 0;
  segment_plan plan{};
  /// False unless the second kernel is a tall one.
  tall_plan tall{};
};

/// With a large state or item, folding outweighs what the kernels for tiny slices save.
template <class Item, class Reducer>
inline constexpr bool has_tiny_kernels = sizeof(state_of<Reducer>) <= 16 && sizeof(Item) <= 8;

/// Above this mean segment size, the teams of `short_slices` stay as busy as `windowed_sums` would,
/// however uneven the segments are.
inline constexpr std::int64_t most_windowed_mean_bytes = 768;
/// Larger teams of `staged_slices` would leave most lanes idle while results are written.
inline constexpr int most_staged_lanes = 8;
/// `long_columns` merges fewer pieces than this in one level of its tree, which is quicker than the
/// tall kernels' second launch.
inline constexpr int least_tall_pieces = 16;

inline int windowed_run(std::int64_t segments, std::int64_t mean_bytes,
                        const segment_table& table) {
  constexpr std::int64_t longest = 512;  // `prefetch_offsets` reaches this far.
  // Few segments are spread over about as many warps as a GPU holds.
  constexpr int enough_warps = 4096;
  const auto spread = larger<std::int64_t>(segments / enough_warps, warp_width);
  const auto run =
      std::clamp<std::int64_t>(smaller(table.batch_bytes / mean_bytes, spread), 1, longest);
  return static_cast<int>(run < warp_width ? run : run - (run % warp_width));
}

template <class Item, class ShortReducer, class LongReducer>
route choose_route(const slice_grid& grid, const segment_table& table, int device) {
  using long_state = state_of<LongReducer>;
  constexpr std::int64_t item_bytes = sizeof(Item);
  route chosen{.plan = plan_segments<Item, long_state>(grid, table)};

  if (has_tall_kernels<Item, long_state> && !grid.offsets && !grid.contiguous() &&
      chosen.plan.pieces.value >= least_tall_pieces) {
    chosen.tall = plan_tall_columns<Item, LongReducer>(grid, chosen.plan, table, device);
    chosen.second = chosen.tall.vectors ? long_kernel::tall_vectors : long_kernel::tall_columns;
    return chosen;
  }
  if (grid.rows > chosen.plan.short_rows) {
    chosen.second = grid.contiguous() ? long_kernel::long_slices : long_kernel::long_columns;
    if (!grid.offsets) return chosen;
  }

  const std::int64_t mean_bytes =
      larger<std::int64_t>(divide_up(grid.total_rows(), grid.segments), 1) * item_bytes;
  const auto staged_lanes =
      divide_up<std::int64_t>(smaller(grid.rows, chosen.plan.short_rows) * item_bytes * warp_width,
                              segment_tuning::staged_bytes);
  // Rows that are a multiple of two vectors long need no masks in `short_slices`, and would cause
  // bank conflicts if they were staged.
  const bool cuts_vectors = !grid.offsets && grid.segment_stride == grid.rows &&
                            grid.rows * item_bytes % (2 * vector_bytes) != 0;
  constexpr bool small_states = has_tiny_kernels<Item, ShortReducer>;
  if (!grid.contiguous()) {
    chosen.first = short_kernel::short_columns;
  } else if (sums_by_windows<ShortReducer> && grid.offsets &&
             mean_bytes <= most_windowed_mean_bytes) {
    chosen.first = short_kernel::windowed_sums;
    chosen.run = windowed_run(grid.segments, mean_bytes, table);
  } else if (small_states && chosen.plan.tiny) {
    chosen.first = grid.offsets ? short_kernel::tiny_slices : short_kernel::tiny_rows;
  } else if (small_states && order_free<ShortReducer> && cuts_vectors &&
             staged_lanes <= most_staged_lanes) {
    chosen.first = short_kernel::staged_slices;
    chosen.staged_lanes = static_cast<int>(std::bit_ceil<std::uint64_t>(staged_lanes));
  } else {
    chosen.first = short_kernel::short_slices;
  }
  return chosen;
}

}  // namespace warpwright::detail::segmented

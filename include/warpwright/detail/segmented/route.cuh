#pragma once

#include <cstdint>
#include <string_view>

#include <warpwright/detail/segmented/plan.cuh>
#include <warpwright/detail/segmented/tall_plan.cuh>

// Which kernels run a user's reducer over segments on a GPU. The first kernel sees every segment
// and reduces the short slices. The second reduces the long ones. Without offsets all slices have
// one length, so only one of the two runs.

namespace warpwright::detail::segmented {

enum class short_kernel : std::uint8_t {
  none,
  short_slices,
  short_columns,
  tiny_rows,
  tiny_slices,
};

enum class long_kernel : std::uint8_t { none, long_slices, long_columns, tall_columns };

constexpr std::string_view name_of(short_kernel kernel) {
  constexpr std::string_view names[] = {"", "short_slices", "short_columns", "tiny_rows",
                                        "tiny_slices"};
  return names[static_cast<int>(kernel)];
}

constexpr std::string_view name_of(long_kernel kernel) {
  constexpr std::string_view names[] = {"", "long_slices", "long_columns", "tall_columns"};
  return names[static_cast<int>(kernel)];
}

struct route {
  short_kernel first = short_kernel::none;
  long_kernel second = long_kernel::none;
  segment_plan plan{};
  /// False unless the second kernel is a tall one.
  tall_plan tall{};
};

/// With a large state or item, folding outweighs what the kernels for tiny slices save.
template <class Item, class Reducer>
inline constexpr bool has_tiny_kernels = sizeof(state_of<Reducer>) <= 16 && sizeof(Item) <= 8;

/// `long_columns` merges fewer pieces than this in one level of its tree, which is quicker than the
/// tall kernels' second launch.
inline constexpr int least_tall_pieces = 16;

template <class Item, class Reducer>
route choose_route(const slice_grid& grid) {
  using state = state_of<Reducer>;
  route chosen{.plan = plan_segments<Item, state>(grid)};

  if (has_tall_kernels<Item, state> && !grid.offsets && !grid.contiguous() &&
      chosen.plan.pieces.value >= least_tall_pieces) {
    chosen.tall = plan_tall_columns<Item, Reducer>(grid, chosen.plan);
    chosen.second = long_kernel::tall_columns;
    return chosen;
  }
  if (grid.rows > chosen.plan.short_rows) {
    chosen.second = grid.contiguous() ? long_kernel::long_slices : long_kernel::long_columns;
    if (!grid.offsets) return chosen;
  }

  if (!grid.contiguous()) {
    chosen.first = short_kernel::short_columns;
  } else if (has_tiny_kernels<Item, Reducer> && chosen.plan.tiny) {
    chosen.first = grid.offsets ? short_kernel::tiny_slices : short_kernel::tiny_rows;
  } else {
    chosen.first = short_kernel::short_slices;
  }
  return chosen;
}

}  // namespace warpwright::detail::segmented

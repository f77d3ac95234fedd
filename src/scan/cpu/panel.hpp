#pragma once

#include <cstdint>

#include <warpwright/dtype.hpp>

#include "exact/running_sum.hpp"

// The CPU scans floats in panels of f64. Each lane of a panel holds consecutive items, and all the
// lanes move down together, so every loop runs across lanes and vectorises.

namespace warpwright::detail::scan::cpu {

/// A word has a bit for each.
inline constexpr int max_lanes = 64;
/// A panel stays in L2. Lanes that are this far apart start in different sets of L1.
inline constexpr int max_depth = 496;

/// Each of `columns` is cut into `pieces`. Lane `piece * columns + column` has `depth` items, or in
/// the last piece `last_depth` items and then zeros.
struct panel {
  int columns;
  int pieces;
  int depth;
  int last_depth;
  /// By row and then by lane.
  double* cells = nullptr;
  /// For each row, the lanes that have a head there. It may be null.
  const std::uint64_t* heads = nullptr;

  int lanes() const { return columns * pieces; }
  /// Whole vectors, of up to 64 bytes.
  int pitch() const { return round_up(lanes(), 8); }
  double& at(int row, int lane) const { return cells[(row * pitch()) + lane]; }
  bool has_head(int row, int lane) const {
    return heads != nullptr && (heads[row] >> lane & 1) != 0;
  }
};

/// Where a panel's items lie in an array: at `tops[lane] + row * stride`.
struct panel_places {
  std::int64_t tops[max_lanes];
  std::int64_t stride;
};

struct alignas(64) lane_sums {
  double high[max_lanes];
  double low[max_lanes];
  double bound[max_lanes];

  exact::leading_sum operator[](int lane) const { return {high[lane], low[lane], bound[lane]}; }
  void set(int lane, const exact::leading_sum& sum) {
    high[lane] = sum.high;
    low[lane] = sum.low;
    bound[lane] = sum.bound;
  }
};

/// The loops for one pair of dtypes, in this CPU's best instructions.
struct panel_loops {
  /// Fills the cells. Returns whether any item is finite and huge, which the next two cannot take.
  bool (*load)(const panel& to, const void* items, const panel_places& places);
  /// Sums each lane from its last head on.
  void (*sum)(const panel& from, lane_sums& sums);
  /// Replaces items by their running sums, and returns the lanes in which one is undecided.
  std::uint64_t (*scan)(const panel& items, lane_sums& starts, bool exclusive);
  /// Rounds those sums into the results.
  void (*store)(const panel& from, void* results, const panel_places& places);
  /// A result, as `store` takes it.
  double (*round)(exact::running_sum<double>& sum);
};

panel_loops choose_panel_loops(dtype input, dtype output);

}  // namespace warpwright::detail::scan::cpu

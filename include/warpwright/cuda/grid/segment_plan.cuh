#pragma once

#include <cstddef>
#include <cstdint>

#include <warpwright/cuda/warp/fold_slice.cuh>
#include <warpwright/detail/arithmetic.hpp>
#include <warpwright/detail/slices.hpp>

#ifndef WW_LANE
#define WW_LANE 128
#endif
#ifndef WW_WAVES
#define WW_WAVES 4
#endif
#ifndef WW_SHORT_BLOCKS
#define WW_SHORT_BLOCKS 4
#endif
#ifndef WW_LONG_BLOCKS
#define WW_LONG_BLOCKS 3
#endif
#ifndef WW_COLUMN_BLOCKS
#define WW_COLUMN_BLOCKS 3
#endif
namespace warpwright::detail {

/// The tuning of segmented reductions.
struct segment_tuning {
  static constexpr int threads = 256;
  /// A lane folds a contiguous slice of up to this size alone: one line.
  static constexpr int lane_bytes = WW_LANE;
  /// Longer slices are listed and cut into pieces. The list then takes under 1% of the input.
  static constexpr int short_bytes = 4096;
  /// A thread walks down this many rows of a wide matrix before they count as long.
  static constexpr int short_rows = 64;
  /// What a warp takes at a time, of short slices and of a long one.
  static constexpr int batch_bytes = 8192;
  static constexpr int piece_bytes = 16384;
  /// The most lanes side by side in a piece of columns: a line of f32.
  static constexpr int tile_lanes = 8;
  /// Grids are this many times what the GPU holds, which evens out the blocks' luck.
  static constexpr int waves = WW_WAVES;
};

struct listed_piece {
  std::int64_t segment;
  std::int64_t piece;
};

/// How a `slice_grid` is shared out, and the scratch for it.
///
/// Short slices go to lanes or teams of lanes as they are met. Long ones are cut into pieces of
/// rows, and a warp takes a piece, or one tile of its columns. Where offsets hide the lengths from
/// the host, the first kernel lists the pieces for the second.
struct segment_plan {
  std::int64_t short_rows;
  /// Segments that a warp takes at a time, if slices are contiguous.
  int batch;
  /// The lanes that a row's columns need, and how those are tiled.
  divisor row_lanes;
  divisor tiles;
  int tile_lanes;
  /// One aligned load gets a lane's columns.
  bool packed;
  divisor piece_rows;
  /// In each segment, if there are no offsets.
  divisor pieces;
  std::int64_t list_capacity;
  /// Places for partial results: one for each piece of a slice that has several.
  std::int64_t slots;

  unsigned long long* listed;
  listed_piece* list;
  unsigned* tickets;
  void* partials;

  /// With offsets a slice's slots follow from where it starts: twice its first row over the piece
  /// size leaves each slice of several pieces enough.
  __device__ std::int64_t first_slot(const slice_grid& grid, std::int64_t segment) const {
    return grid.offsets ? 2 * piece_rows.quotient(grid.offsets[segment]) : segment * pieces.value;
  }

  __device__ std::int64_t pieces_of(std::int64_t rows) const {
    return piece_rows.quotient(rows + piece_rows.value - 1);
  }
};

/// `Columns` is what a lane takes, and `State` is the long slices'.
template <class Item, class State, int Columns>
segment_plan plan_segments(const slice_grid& grid) {
  using tuning = segment_tuning;
  constexpr std::int64_t item_bytes = sizeof(Item);
  const std::int64_t row_bytes = grid.columns * item_bytes;
  const std::int64_t all_rows = grid.total_rows();

  segment_plan plan{};
  plan.row_lanes = divisor(divide_up<std::int64_t>(grid.columns, Columns));
  plan.tiles = divisor(divide_up<std::int64_t>(plan.row_lanes.value, tuning::tile_lanes));
  plan.tile_lanes = static_cast<int>(divide_up(plan.row_lanes.value, plan.tiles.value));
  plan.packed = grid.column_stride == 1 &&
                (grid.columns | grid.row_stride | grid.segment_stride) % Columns == 0 &&
                reinterpret_cast<std::uintptr_t>(grid.data) % (Columns * item_bytes) == 0;

  plan.short_rows = larger<std::int64_t>(tuning::short_bytes / row_bytes, tuning::short_rows);
  const std::int64_t mean_bytes = larger<std::int64_t>(all_rows / grid.segments, 1) * row_bytes;
  plan.batch = 1;
  while (plan.batch < warp_width && 2 * plan.batch * mean_bytes <= tuning::batch_bytes)
    plan.batch *= 2;

  // Pieces grow until their partial results and tickets fit in 1.2% of the input and 512 KiB.
  const std::int64_t slot_bytes =
      (plan.row_lanes.value * Columns * sizeof(State)) + (plan.tiles.value * 4);
  const std::int64_t most_slots = ((all_rows / 80 * row_bytes) + (1 << 19)) / slot_bytes;
  const std::int64_t tile_bytes =
      smaller<std::int64_t>(plan.tile_lanes * Columns, grid.columns) * item_bytes;
  const std::int64_t usual_rows =
      larger<std::int64_t>(tuning::piece_bytes / tile_bytes, plan.short_rows);
  if (grid.offsets) {
    plan.piece_rows =
        divisor(larger(usual_rows, divide_up(2 * all_rows, larger<std::int64_t>(most_slots, 1))));
    plan.slots =
        all_rows > plan.piece_rows.value ? (2 * (all_rows / plan.piece_rows.value)) + 1 : 0;
    plan.list_capacity = all_rows > plan.short_rows
                             ? (all_rows / plan.short_rows) + (all_rows / plan.piece_rows.value)
                             : 0;
  } else {
    const std::int64_t wanted =
        smaller(divide_up(grid.rows, usual_rows), most_slots / grid.segments);
    plan.piece_rows =
        divisor(larger<std::int64_t>(divide_up(grid.rows, larger<std::int64_t>(wanted, 1)), 1));
    plan.pieces = divisor(larger<std::int64_t>(divide_up(grid.rows, plan.piece_rows.value), 1));
    plan.slots = plan.pieces.value > 1 ? plan.pieces.value * grid.segments : 0;
  }
  return plan;
}

}  // namespace warpwright::detail

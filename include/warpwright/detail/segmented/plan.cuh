#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/segmented/fold_slice.cuh>
#include <warpwright/detail/segmented/slices.hpp>

namespace warpwright::detail::segmented {

/// The kernels that run a user's reducer are not tuned, since their grouping can change its result.
struct segment_tuning {
  static constexpr int threads = 256;
  /// Where the mean length is at most `tiny_mean`, slices of up to `tiny_rows` have a kernel of
  /// their own, in which a warp takes `tiny_turns` batches at a time.
  static constexpr int tiny_mean = 12;
  static constexpr int tiny_rows = 8;
  static constexpr int tiny_turns = 4;
  /// A lane folds a contiguous slice alone if it is of a usual length and no larger than this.
  static constexpr std::int64_t lane_bytes = 192;
  /// The bytes that a warp takes at a time: a batch of short slices, or a piece of a long slice.
  static constexpr std::int64_t batch_bytes = 16384;
  static constexpr std::int64_t piece_bytes = 16384;
  /// The largest grids, as multiples of the blocks that the GPU holds at once. Many waves balance
  /// uneven blocks; few waves cost less when there turns out to be little work.
  static constexpr int few_waves = 2;
  static constexpr int many_waves = 16;
  /// Longer slices are listed and cut into pieces. The list then takes under 1% of the input.
  static constexpr int short_bytes = 4096;
  /// A thread walks down this many rows of a wide matrix before they count as long.
  static constexpr int short_rows = 64;
  /// Fewer lanes side by side than this would use less than a sector of each row.
  static constexpr int min_tile_lanes = 8;
  /// Blocks on a multiprocessor: the most that leave each kernel's loop its registers.
  static constexpr int tiny_blocks = 5;
  static constexpr int short_blocks = 4;
  template <class State, int Columns>
  static constexpr int long_blocks = sizeof(State) > 24 || Columns > 1 ? 4 : 6 - Columns;
};

struct listed_piece {
  std::int64_t segment;
  std::int64_t piece;
};

/// How a `slice_grid` is shared out, and the scratch for it.
///
/// Short slices go to lanes or teams of lanes as they are met. Long slices are cut into pieces of
/// rows, and a warp takes a piece, or one tile of a piece's columns. Where offsets hide the lengths
/// from the host, the first kernel lists the pieces for the second.
struct segment_plan {
  std::int64_t short_rows;
  /// If slices are contiguous: a warp takes `batch` segments at a time, and a single lane folds any
  /// slice of up to `lane_rows` rows.
  bool tiny;
  int batch;
  int lane_rows;
  /// If slices are not contiguous: the threads that share a row of a short slice.
  divisor row_threads;
  bool packed_short;
  /// The lanes that share a row of a long slice, and the tiles into which those lanes are divided.
  divisor row_lanes;
  divisor tiles;
  int tile_lanes;
  bool packed_long;
  divisor piece_rows;
  /// The pieces in each segment, if there are no offsets.
  divisor pieces;
  std::int64_t list_capacity;
  /// Places for partial results: one for each piece of a slice that has several.
  std::int64_t slots;
  std::int64_t slot_bytes;

  unsigned long long* listed;
  listed_piece* list;
  unsigned* tickets;
  void* partials;

  /// Bad offsets can make segments overlap, and then their pieces would overlap too. Setting this
  /// bit in `*listed` makes the second kernel skip all long slices.
  static constexpr unsigned long long abandoned = 1ULL << 62;
  __device__ void abandon_list() const {
    if (list_capacity > 0) atomicOr(listed, abandoned);
  }
  __device__ std::int64_t listed_pieces() const {
    return *listed < abandoned ? static_cast<std::int64_t>(*listed) : 0;
  }

  /// With offsets, a slice's first slot is twice the quotient of its first row and the piece size.
  /// That leaves enough slots for every slice that has several pieces.
  __device__ std::int64_t first_slot(const slice_grid& grid, std::int64_t segment) const {
    return grid.offsets ? 2 * piece_rows.quotient(grid.offsets[segment]) : segment * pieces.value;
  }

  __device__ std::int64_t pieces_of(std::int64_t rows) const {
    return piece_rows.quotient(rows + piece_rows.value - 1);
  }
};

/// The columns that a thread takes of a short slice: as many as a vector holds and registers allow.
template <class Item, class State>
inline constexpr int short_columns =
    sizeof(Item) <= 8 && vector_bytes % sizeof(Item) == 0 && sizeof(State) <= 24
        ? smaller<int>(4, vector_bytes / sizeof(Item))
        : 1;

/// The columns that a thread takes of a long slice: as many as a 32-bit word holds. The slice's
/// many rows already keep enough loads in flight.
template <class Item, class State>
inline constexpr int long_columns =
    smaller(short_columns<Item, State>, larger<int>(4 / sizeof(Item), 1));

/// Whether one aligned load gets `columns` neighbours, anywhere in the grid.
inline bool packs(const slice_grid& grid, int columns, std::int64_t item_bytes) {
  return grid.column_stride == 1 &&
         (grid.columns | grid.row_stride | grid.segment_stride) % columns == 0 &&
         reinterpret_cast<std::uintptr_t>(grid.data) % (columns * item_bytes) == 0;
}

/// The widest tile that keeps three quarters of a warp's lanes busy, with as many rows as fit.
inline int choose_tile_lanes(std::int64_t row_lanes) {
  for (auto tiles = divide_up<std::int64_t>(row_lanes, warp_width);; ++tiles) {
    const auto lanes = static_cast<int>(divide_up(row_lanes, tiles));
    if (lanes <= segment_tuning::min_tile_lanes ||
        4 * row_lanes * (warp_width / lanes) >= 3 * tiles * warp_width)
      return lanes;
  }
}

inline void plan_batches(segment_plan& plan, const slice_grid& grid, std::int64_t item_bytes) {
  using tuning = segment_tuning;
  const auto mean = larger<std::int64_t>(divide_up(grid.total_rows(), grid.segments), 1);
  // The first kernel only lists long segments, so their batches are sized to keep this many warps
  // busy.
  constexpr int listing_warps = 1024;
  const std::int64_t fitting = mean > plan.short_rows ? grid.segments / listing_warps
                                                      : tuning::batch_bytes / (mean * item_bytes);
  plan.batch = static_cast<int>(
      std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(fitting, 1, warp_width)));
  plan.tiny = mean <= (grid.offsets ? tuning::tiny_mean : tuning::tiny_rows);
  // One lane that runs far longer than is usual would keep the others waiting.
  plan.lane_rows = static_cast<int>(
      smaller(plan.tiny ? 4 * tuning::tiny_mean : 2 * mean, tuning::lane_bytes / item_bytes));
}

template <class Item, class State>
segment_plan plan_segments(const slice_grid& grid) {
  using tuning = segment_tuning;
  constexpr std::int64_t item_bytes = sizeof(Item);
  const std::int64_t row_bytes = grid.columns * item_bytes;
  const std::int64_t all_rows = grid.total_rows();
  const int columns = grid.contiguous() ? 1 : long_columns<Item, State>;

  segment_plan plan{};
  plan.short_rows = larger<std::int64_t>(tuning::short_bytes / row_bytes, tuning::short_rows);
  plan_batches(plan, grid, item_bytes);
  plan.row_threads = divisor(divide_up<std::int64_t>(grid.columns, short_columns<Item, State>));
  plan.packed_short = packs(grid, short_columns<Item, State>, item_bytes);
  plan.row_lanes = divisor(divide_up<std::int64_t>(grid.columns, columns));
  plan.tile_lanes = choose_tile_lanes(plan.row_lanes.value);
  plan.tiles = divisor(divide_up<std::int64_t>(plan.row_lanes.value, plan.tile_lanes));
  plan.packed_long = packs(grid, columns, item_bytes);
  plan.slot_bytes = plan.row_lanes.value * columns * sizeof(State);

  // Pieces grow until their partial results and tickets fit in 512 KiB and 1.4% of the input, or 1%
  // where the list needs room too.
  const std::int64_t slot_bytes = plan.slot_bytes + (plan.tiles.value * 4);
  const std::int64_t most_slots =
      ((all_rows / (grid.offsets ? 100 : 70) * row_bytes) + (1 << 19)) / slot_bytes;
  const auto tile_bytes =
      smaller<std::int64_t>(plan.tile_lanes * columns, grid.columns) * item_bytes;
  const auto usual_rows = larger<std::int64_t>(tuning::piece_bytes / tile_bytes, plan.short_rows);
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

}  // namespace warpwright::detail::segmented

#pragma once

#include <warpwright/detail/core/api.hpp>
// The choices of a GPU launch that can change no bit of a result. `src/core/tuning.cpp` has their
// built-in values, and the others that each may take.

namespace warpwright {
class context;
}

namespace warpwright::detail {

/// For a kernel that streams tiles (2 KiB a warp) and merges at the end.
struct stream_table {
  /// Up to here one block is quicker than merging several.
  int single_block_tiles;
  /// Until every multiprocessor has one of these, small blocks spread the loads over more of them.
  int small_threads;
  /// Beyond that, larger blocks leave fewer partials to merge.
  int threads;
  /// Times the blocks that the GPU holds at once.
  int waves;
};

struct segment_table {
  /// A lane folds a contiguous slice alone if it is of a usual length and no larger than this.
  int lane_bytes;
  /// What a warp takes at a time, of short slices and of a long one.
  int batch_bytes;
  int piece_bytes;
  /// Grids are at most this many times what the GPU holds. Many even out the blocks' luck; few cost
  /// less where there turns out to be little to do.
  int few_waves;
  int many_waves;
};

struct scan_table {
  /// How far ahead of its own tile a block asks for the input, in percent of L2. Memory then has
  /// work while blocks wait for each other. Too far, and the output pushes it out before it is
  /// read.
  int prefetch_percent;
};

struct sort_table {
  /// Runs of one digit must be long, as memory is slow at the sectors that two of them share.
  int tile_bytes;
  /// A small sort's time is that of a few tiles, one after another, so it gets this many short
  /// ones.
  int enough_tiles;
  /// Under 2^this keys, the launches of a split that turn out to have no work cost more than it
  /// saves. The first is for bare keys of 32 bits, whose passes are the cheapest.
  int narrow_split_bits;
  int split_bits;
};

struct gemm_table {
  // Hopper's costs, by which a tile is chosen: in cycles, and for a line of 128 bytes in
  // hundredths.
  int stage_cycles;
  int line_received;  ///< By one multiprocessor.
  int line_from_l2;   ///< When all of them fetch at once.
  int tile_cycles;
  int patch_cycles;
  int cluster_cycles;
  // The other kernels' smaller tiles, in percent of the speed of their largest.
  int f32_medium_speed;
  int f32_small_speed;
  int f64_small_speed;
  int mma_small_speed;
};

struct launch_tables {
  stream_table reduce;
  segment_table segmented;
  scan_table scan;
  sort_table sort;
  gemm_table gemm;
};

/// What rounds as it goes must use these, so that no tuning changes its bits.
WARPWRIGHT_API const launch_tables& built_in_tables();
WARPWRIGHT_API const launch_tables& tables_of(const context& ctx);

}  // namespace warpwright::detail

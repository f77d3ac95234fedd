#pragma once

#include <warpwright/detail/core/api.hpp>
// The GPU launch parameters that cannot change any bit of a result. `src/core/tuning.cpp` has each
// parameter's built-in value and its other allowed values.

namespace warpwright {
class context;
}

namespace warpwright::detail {

/// For a kernel that streams tiles (2 KiB a warp) and merges at the end.
struct stream_table {
  /// Up to this many tiles, one block is quicker than merging the results of several.
  int single_block_tiles;
  /// The block size until every multiprocessor has a block. Small blocks spread the loads over more
  /// multiprocessors.
  int small_threads;
  /// The block size for more tiles than that. Larger blocks leave fewer partial results to merge.
  int threads;
  /// The largest grid, as a multiple of the blocks that the GPU holds at once.
  int waves;
};

struct segment_table {
  /// What a warp stages at a time.
  int tile_bytes;
  /// Small work is spread over warps until each has only this many items.
  int least_tile_items;
  /// The most warps, as multiples of those that the GPU holds at once, for slices of one length and
  /// for offsets. Many waves balance the multiprocessors; few have fewer results to merge.
  int waves;
  int ragged_waves;
};

struct indexed_table {
  /// If the groups are many, atomics in global memory take up to 2^bits items, or four times as
  /// many in rows. More are partitioned.
  int partition_bits;
};

struct scan_table {
  /// How far ahead of its own tile a block prefetches the input, in percent of the L2 cache.
  /// Prefetching keeps memory busy while blocks wait for each other. If the distance is too great,
  /// the output evicts the prefetched input before it is read.
  int prefetch_percent;
};

struct sort_table {
  /// Tiles must be large enough to write long runs of each digit, because a memory sector that two
  /// runs share is slow to write.
  int tile_bytes;
  /// A small sort takes as long as a few tiles in sequence, so its tiles are shortened until there
  /// are this many.
  int enough_tiles;
  /// The most buckets that a level of a sample sort makes. More buckets have shorter pieces.
  int fan_out;
  /// How much of a block the mean bucket fills. Fuller ones cost less, but overflow more often.
  int bucket_percent;
};

struct gemm_table {
  // The cost model that chooses a tile on Hopper. Costs are in cycles, except that the costs of a
  // 128-byte line are in hundredths of a cycle.
  int stage_cycles;
  int line_received;  ///< By one multiprocessor.
  int line_from_l2;   ///< When all multiprocessors fetch at once.
  int tile_cycles;
  int patch_cycles;
  int cluster_cycles;
  // The speed of the other kernels' smaller tiles, in percent of the speed of their largest tile.
  int f32_medium_speed;
  int f32_small_speed;
  int f64_small_speed;
  int mma_small_speed;
};

struct launch_tables {
  stream_table reduce;
  segment_table segmented;
  indexed_table indexed;
  scan_table scan;
  sort_table sort;
  gemm_table gemm;
};

/// Operations that round as they add must use the built-in tables, so that tuning cannot change
/// their results.
WARPWRIGHT_API const launch_tables& built_in_tables();
WARPWRIGHT_API const launch_tables& tables_of(const context& ctx);

}  // namespace warpwright::detail

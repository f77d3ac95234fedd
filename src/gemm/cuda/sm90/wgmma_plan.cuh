#pragma once

#include <cuda.h>

#include <cstdint>

#include "gemm/cuda/scheduler.cuh"
#include "gemm/cuda/tuning.hpp"

namespace warpwright::detail::gemm::gpu {

/// Swizzled tiles repeat their pattern every eight rows, and must start on that boundary.
inline constexpr int swizzle_alignment = 1024;
/// The bytes of a box of 16-bit results, and of a subtile of f32.
inline constexpr int staging_bytes = 2048;
/// The most stages in the ring. With the narrowest tiles, more would keep no more of memory busy.
inline constexpr int max_stages = 16;

/// A thread keeps the sums of its finished slabs in its spare registers, and the last 32 sums of a
/// wide tile in its warp's staging area.
WARPWRIGHT_HOST_DEVICE constexpr int totals_in_registers(method how) {
  return parts_of(how) > 1 ? 32 : 96;
}

/// How a block finds its tiles.
enum class tiling : std::uint8_t {
  plain,
  row_groups,  ///< Offsets cut the rows.
  k_groups,    ///< Offsets cut k.
  joined,      ///< A cluster has one tile, and each of its blocks one slab.
};

/// How TMA fetches one operand's share of a stage, as `boxes` boxes side by side. Blocks of a
/// cluster that need the same boxes each fetch some of the rows, and multicast them.
struct operand_feed {
  /// The multicast mask: a bit for each block that needs the same boxes as the cluster's first
  /// block.
  unsigned sharers;
  int boxes;
  int box_bytes;
  int share_rows;
  int share_bytes;
  /// Each is 0 if its batch axis shares one matrix, else 1.
  int batch_step;
  int outer_step;
  bool across;

  __host__ __device__ int bytes() const { return boxes * box_bytes; }
};

/// The arguments of Hopper's kernel. The kernel's shared memory holds the barriers, the ring, and
/// then each multiplying warp's staging area.
struct wgmma_plan {
  operand_feed a;
  operand_feed b;
  /// Over the tiles of whole clusters.
  tile_order order;
  gemm_tile tile;
  int stages;
  int stage_bytes;
  /// The warps that take stages in turn.
  int fetch_turns;
  int staging_offset;
  int staging_slots;
  int stored_boxes;
  /// The blocks of a cluster that each sum one slab of a tile, or 0; see `wgmma_join.cuh`.
  int joined_pieces;
  gemm_job job;
  /// Of A, B and C.
  CUtensorMap maps[3];

  __host__ __device__ int warps() const {
    return static_cast<int>(static_cast<unsigned>(tile.rows) / subtile_rows);
  }
  __host__ __device__ int cluster() const { return tile.cluster_rows * tile.cluster_columns; }
  /// A warp's sums.
  __host__ __device__ int message_bytes() const { return subtile_rows * tile.columns * 4; }
  /// With room to align the ring, and a stretch before it for the barriers.
  int shared_bytes() const {
    return (2 * swizzle_alignment) + staging_offset + (warps() * staging_slots * staging_bytes);
  }
};

wgmma_plan plan_wgmma(const gemm_job& job, const gemm_tile& tile, int shared_limit);

}  // namespace warpwright::detail::gemm::gpu

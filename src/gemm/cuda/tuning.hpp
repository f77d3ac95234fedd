#pragma once

#include <array>
#include <cstdint>
#include <span>

#include <warpwright/detail/core/launch_tables.hpp>

#include "gemm/cuda/direct.hpp"
#include "gemm/cuda/job.hpp"

// The tiles that the tiled kernels have, and what each kernel is expected to cost. No estimate can
// change a bit of a result.

namespace warpwright::detail::gemm::gpu {

/// By cluster size, the clusters of Hopper's kernel that a device runs at once.
using resident_clusters = std::array<int, 9>;

/// All zeros unless this build has Hopper's own kernels and the device can run them.
const resident_clusters& clusters_of(int device);

/// What a route needs to know of its GPU.
struct device_facts {
  int multiprocessors;
  /// The most that a block can have.
  int shared_bytes;
  resident_clusters clusters;
  gemm_table table;
};

/// On Hopper's tensor cores. A slab of 1024 takes about a microsecond as one chain, and adding its
/// sums to the totals is hidden behind the next. `bf16x6` takes six times as long for each item.
WARPWRIGHT_HOST_DEVICE constexpr summation hopper_order(method how) {
  return how == method::bf16x6 ? summation{256, 16384} : summation{1024, 32768};
}

/// The bytes of k in a stage of Hopper's ring: one row of its widest swizzle.
inline constexpr int stage_row_bytes = 128;

/// The bytes in a row of a stage, for an MN-major 16-bit operand. Half rows spare a tile from
/// fetching lines beyond its own.
WARPWRIGHT_HOST_DEVICE constexpr int row_bytes_across(int lines) {
  return lines % 64 == 32 ? stage_row_bytes / 2 : stage_row_bytes;
}

/// The depth of a tile, or of the mean group's.
inline std::int64_t tile_depth(const gemm_job& job) {
  if (job.groups.cuts == group_axis::k) return divide_up<std::int64_t>(job.k, job.batches);
  return smaller(job.k, job.piece_depth);
}

inline std::int64_t stages_per_tile(const gemm_job& job) {
  return divide_up<std::int64_t>(tile_depth(job) * size_of(job.a.type), stage_row_bytes) *
         parts_of(job.how);
}

/// TMA stores 16-bit results in boxes of `subtile_rows` by this.
inline constexpr int box_columns = 64;

/// The boxes in a tile's width. Its other columns go to C as subtiles.
inline int stored_boxes(const gemm_job& job, const gemm_tile& tile) {
  return job.output.takes_vectors && size_of(job.output.c.type) == 2 ? tile.columns / box_columns
                                                                     : 0;
}

/// The widest tile whose slabs a cluster can join.
inline constexpr int max_joined_columns = 128;

/// The tile widths that Hopper's kernel is compiled for. There are many, so that some width fills
/// the last wave of tiles. A method that splits items keeps three sets of sums, so it allows only
/// half the width, in whole subtiles.
WARPWRIGHT_HOST_DEVICE constexpr bool has_width(method how, int width) {
  if (parts_of(how) > 1) return width % subtile_columns == 0 && width <= 128;
  return width % (width < 128 ? 32 : 16) == 0 && width <= 256;
}

/// The tile of a kernel that has only a few. A multiprocessor runs `resident` such blocks
/// at once.
struct block_tile {
  int rows;
  int columns;
  int resident;
};

inline constexpr std::array f32_tiles{block_tile{128, 256, 1}, block_tile{64, 128, 3},
                                      block_tile{32, 64, 4}, block_tile{128, 64, 3}};
inline constexpr std::array f64_tiles{block_tile{128, 128, 1}, block_tile{32, 64, 3}};
inline constexpr std::array f64_mma_tiles{block_tile{128, 128, 1}, block_tile{128, 64, 1},
                                          block_tile{64, 64, 2}, block_tile{32, 64, 3},
                                          block_tile{32, 32, 3}};
inline constexpr block_tile thin_tile{64, 8, 5};
inline constexpr std::array mma_tiles{block_tile{128, 256, 1}, block_tile{64, 64, 4}};

inline std::span<const block_tile> block_tiles_of(method how, dtype input, bool is_f64_mma) {
  if (is_f64_mma) return f64_mma_tiles;
  if (how == method::halves) return mma_tiles;
  return input == dtype::f64 ? std::span<const block_tile>(f64_tiles) : f32_tiles;
}

/// A job's tiles. If offsets cut the rows, it is an estimate.
double tiles_in(const gemm_job& job, int rows, int columns);

/// The cycles that memory takes to supply a job's operands once and to take its output.
double memory_cycles(const gemm_job& job);

/// A smooth maximum of costs that overlap in time: the largest cost, plus a little where other
/// costs are close to it.
double slowest(std::initializer_list<double> costs);

// Each estimate counts the cycles that a kernel adds to a call whose operands are not in L2.

double wgmma_cycles(const gemm_job& job, const gemm_tile& tile, const device_facts& device);
/// For `mma_kernel`, `fma_kernel` or, if `is_f64_mma`, `f64_mma_kernel`.
double block_tile_cycles(const gemm_job& job, const gemm_tile& tile, bool is_f64_mma,
                         const device_facts& device);
double direct_cycles(const gemm_job& given, const direct_shape& shape, const device_facts& device);
double thin_cycles(const gemm_job& given, const device_facts& device);
double pack_cycles(const gemm_job& job);
double split_k_cycles(const gemm_job& job);

}  // namespace warpwright::detail::gemm::gpu

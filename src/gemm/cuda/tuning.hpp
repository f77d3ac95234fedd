#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "gemm/cuda/job.hpp"

// Every choice that depends on a problem's size. The choices that can change a bit of the result
// see only N and K, which is what makes rows batch-invariant.

namespace warpwright::detail::gemm::gpu {

method choose_method(dtype input, precision mode, std::int64_t n, std::int64_t k, bool has_wgmma);

/// The items of k in each split-K part; all of them without split-K.
std::int64_t choose_split_k_depth(method how, dtype input, precision mode, std::int64_t n,
                                  std::int64_t k);

/// The bytes of k in a stage of Hopper's ring: one row of its widest swizzle.
inline constexpr int stage_row_bytes = 128;

inline std::int64_t stages_per_tile(const gemm_job& job) {
  return divide_up<std::int64_t>(smaller(job.k, job.split_k_depth) * size_of(job.a.type),
                                 stage_row_bytes);
}

/// TMA stores 16-bit results in boxes of `subtile_rows` by this.
inline constexpr int box_columns = 64;

/// The boxes in a tile's width. Its other columns go to C as subtiles.
inline int stored_boxes(const gemm_job& job, const gemm_tile& tile) {
  return job.output.takes_vectors && size_of(job.output.c.type) == 2 ? tile.columns / box_columns
                                                                     : 0;
}

/// The tile widths that Hopper's kernel is compiled for. There are many, so that some width fills
/// the last wave of tiles. A method that splits items keeps three sets of sums, so it allows only
/// half the width, in whole subtiles.
WARPWRIGHT_HOST_DEVICE constexpr bool has_width(method how, int width) {
  if (parts_of(how) > 1) return width % subtile_columns == 0 && width <= 128;
  return width % (width < 128 ? 32 : 16) == 0 && width <= 256;
}

/// By cluster size, the clusters that a device runs at once.
using resident_clusters = std::array<int, 5>;

gemm_tile choose_wgmma_tile(const gemm_job& job, method how, const resident_clusters& resident,
                            const gemm_table& table, const gemm_tile& wanted);

/// Whether a 16-bit product is quickest in the tiny kernel, which reads its operands unpacked.
bool is_tiny(const product& whole);

/// Whether a `bf16x6` product is quickest in the thin kernel, which reads B unpacked.
bool is_thin(const product& whole);

/// The tile of a kernel that runs one block per tile. A multiprocessor runs `resident` such blocks
/// at once.
struct block_tile {
  int rows;
  int columns;
  int resident;
};

inline constexpr std::array f32_tiles{block_tile{128, 256, 1}, block_tile{64, 128, 3},
                                      block_tile{32, 64, 4}};
inline constexpr std::array f64_tiles{block_tile{128, 128, 1}, block_tile{32, 64, 3}};
inline constexpr std::array mma_tiles{block_tile{128, 256, 1}, block_tile{64, 64, 4}};

/// The index of the tile that finishes the job first. `speeds` gives each tile's speed on a fully
/// occupied multiprocessor.
int choose_block_tile(const gemm_job& job, std::span<const block_tile> tiles,
                      std::initializer_list<int> speeds, int multiprocessors,
                      const gemm_tile& wanted);

}  // namespace warpwright::detail::gemm::gpu

#pragma once

#include <cstdint>

#include "gemm/cuda/epilogue.cuh"
#include "gemm/cuda/scheduler.cuh"
#include "gemm/cuda/tuning.hpp"

namespace warpwright::detail::gemm::gpu {

/// How a block works through its tile: each warp has `down` x `across` subtiles, and the ring has
/// `stages` of `depth` items of k.
struct block_work {
  int down;
  int across;
  int depth;
  int stages;
};

template <block_tile Tile, block_work Work>
struct block_shape {
  static constexpr int rows = Tile.rows;
  static constexpr int columns = Tile.columns;
  static constexpr int resident = Tile.resident;
  static constexpr int down = Work.down;
  static constexpr int across = Work.across;
  static constexpr int depth = Work.depth;
  static constexpr int stages = Work.stages;
  static constexpr int warps_across = columns / (across * subtile_columns);
  static constexpr int warps = rows / (down * subtile_rows) * warps_across;
  static constexpr int threads = warps * warp_width;

  /// The items of k in the tile's last chunk, which may be short.
  __device__ static int last_depth(const tile_place& tile) {
    return static_cast<int>(static_cast<std::uint64_t>(tile.depth - 1) % depth) + 1;
  }

  /// This warp's first subtile.
  __device__ static item_place warp_corner(const tile_place& tile) {
    const auto warp = static_cast<unsigned>(block_warp());
    return corner_of(tile).moved(static_cast<int>(warp / warps_across * down * subtile_rows),
                                 static_cast<int>(warp % warps_across * across * subtile_columns));
  }

  __device__ static item_place subtile_at(const item_place& corner, int index) {
    return corner.moved(index / across * subtile_rows, index % across * subtile_columns);
  }
};

}  // namespace warpwright::detail::gemm::gpu

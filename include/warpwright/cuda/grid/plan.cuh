#pragma once

#include <cstdint>

#include <warpwright/cuda/arch/warp.cuh>
#include <warpwright/cuda/runtime.cuh>
#include <warpwright/detail/arithmetic.hpp>

namespace warpwright::detail {

/// The default launch of a kernel that streams tiles (2 KiB a warp) and merges at the end.
struct stream_tuning {
  /// Up to here one block is quicker than merging several.
  int single_block_tiles = 32;
  /// Until every multiprocessor has one of these, small blocks spread the loads over more of them.
  int small_threads = 256;
  /// Beyond that, larger blocks leave fewer partials to merge.
  int threads = 512;
  /// Times the blocks that the GPU holds at once.
  int waves = 1;

  int threads_for(std::int64_t tiles, int device) const {
    if (tiles <= single_block_tiles) {
      return larger(static_cast<int>(smaller<std::int64_t>(tiles, 32)) * warp_width, small_threads);
    }
    const int multiprocessors = device_attribute(device, cudaDevAttrMultiProcessorCount);
    return tiles * warp_width <= std::int64_t{multiprocessors} * small_threads ? small_threads
                                                                               : threads;
  }

  template <class Kernel>
  int blocks_for(std::int64_t tiles, Kernel kernel, int device, const launch_shape& shape) const {
    const auto wanted = divide_up<std::int64_t>(tiles, shape.threads / warp_width);
    if (wanted <= 1) return 1;
    const std::int64_t most = std::int64_t{waves} * resident_blocks(kernel, device, shape);
    // The fewest blocks that need no more rounds than `most` would, so the last round is full.
    return static_cast<int>(divide_up(wanted, divide_up(wanted, most)));
  }
};

}  // namespace warpwright::detail

#pragma once

#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/core/launch_tables.hpp>
#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/ptx/warp.cuh>

// The default launch of a kernel that streams tiles and merges at the end.

namespace warpwright::detail {

/// The most bytes of partial results that a grid may store, so that its scratch stays under 1 MiB.
inline constexpr int max_partial_bytes = 1000 * 1000;

inline int stream_threads(const stream_table& table, std::int64_t tiles, int device) {
  // A warp for each tile, up to the 32 warps of the largest block.
  if (tiles <= table.single_block_tiles)
    return larger(static_cast<int>(smaller<std::int64_t>(tiles, 32)) * warp_width,
                  table.small_threads);
  const int multiprocessors = device_attribute(device, cudaDevAttrMultiProcessorCount);
  return tiles * warp_width <= std::int64_t{multiprocessors} * table.small_threads
             ? table.small_threads
             : table.threads;
}

template <class Kernel>
int stream_blocks(const stream_table& table, std::int64_t tiles, Kernel kernel, int device,
                  const launch_shape& shape) {
  const auto wanted = divide_up<std::int64_t>(tiles, shape.threads / warp_width);
  if (wanted <= 1) return 1;
  const std::int64_t most = std::int64_t{table.waves} * resident_blocks(kernel, device, shape);
  // The fewest blocks that need no more rounds than `most` would, so the last round is full.
  return static_cast<int>(divide_up(wanted, divide_up(wanted, most)));
}

}  // namespace warpwright::detail

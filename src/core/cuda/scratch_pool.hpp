#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "core/cuda/streams.hpp"

namespace warpwright::detail {

/// The most that an idle pool keeps. It serves a sort of 2^24 pairs without going to the driver,
/// and is about half of what CUDA itself takes for a context.
inline constexpr std::size_t kept_scratch_bytes = std::size_t{256} << 20;

/// One GPU's scratch, for calls that bring none of their own. The device must be current, and a
/// pool must outlive its blocks.
class scratch_pool {
 public:
  scratch_pool() = default;
  scratch_pool(const scratch_pool&) = delete;
  scratch_pool& operator=(const scratch_pool&) = delete;
  virtual ~scratch_pool() = default;

  /// Memory for the work that is enqueued on `stream` while the returned pointer is alive. Under
  /// capture the graph takes ownership of the block, so no two graphs share scratch.
  virtual std::shared_ptr<void> borrow(std::string_view operation, std::size_t bytes,
                                       cudaStream_t stream) = 0;

  /// Waits for the GPU if need be, and frees all that is not borrowed.
  virtual void release_memory() = 0;
};

/// A pool built on CUDA's memory pools. It lasts as long as the process.
scratch_pool& make_stream_ordered_pool(int device);

/// A pool built on `cudaMalloc`, for GPUs without memory pools, which many virtual GPUs lack.
std::unique_ptr<scratch_pool> make_cached_blocks(int device);

}  // namespace warpwright::detail

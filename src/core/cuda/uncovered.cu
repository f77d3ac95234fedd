#include "core/uncovered.hpp"

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/ptx/memory.cuh>

namespace warpwright::detail::gpu {
namespace {

constexpr int threads = 256;

/// The grid zeros these bytes, with vector stores except for the unaligned bytes at each end.
__device__ void zero_bytes(std::byte* first, std::int64_t bytes) {
  const std::int64_t thread = (std::int64_t{blockIdx.x} * threads) + threadIdx.x;
  const auto head =
      smaller<std::int64_t>(-reinterpret_cast<std::uintptr_t>(first) % vector_bytes, bytes);
  const std::int64_t vectors = (bytes - head) / vector_bytes;
  for (std::int64_t i = thread; i < vectors; i += std::int64_t{gridDim.x} * threads)
    reinterpret_cast<uint4*>(first + head)[i] = {};
  if (thread < head) first[thread] = {};
  const std::int64_t last = head + (vectors * vector_bytes) + thread;
  if (last < bytes) first[last] = {};
}

__global__ void __launch_bounds__(threads)
    zero_uncovered_kernel(const __grid_constant__ uncovered_items items) {
  const row_range kept = covered_by(items.offsets, items.live, items.count);
  zero_bytes(items.data, kept.begin * items.item_bytes);
  zero_bytes(items.data + (kept.end * items.item_bytes),
             (items.count - kept.end) * items.item_bytes);
}

}  // namespace

void write_zeros(const context& ctx, std::string_view operation, const uncovered_items& items) {
  // Stores need few threads to fill the bus, and usually there is nothing to write.
  constexpr int blocks_per_multiprocessor = 4;
  const device_scope scope(ctx.device());
  const auto blocks = smaller<std::int64_t>(
      divide_up<std::int64_t>(items.count * items.item_bytes, threads * vector_bytes),
      blocks_per_multiprocessor * device_attribute(ctx.device(), cudaDevAttrMultiProcessorCount));
  launch(operation, zero_uncovered_kernel, {.blocks = static_cast<int>(blocks), .threads = threads},
         ctx.stream(), items);
}

}  // namespace warpwright::detail::gpu

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cuda/execution>
#include <cuda/memory_resource>
#include <cuda/stream>
#include <new>

#include "cli/bench/peers/cub_call.cuh"
#include "cli/bench/peers/segmented.hpp"

// CUB takes a level of determinism only in an execution environment, and the calls that accept an
// environment allocate their own scratch from its memory resource.

namespace warpwright::cli::peers {

/// A memory resource that hands CUB one block that was allocated beforehand.
struct fixed_resource {
  void* block;
  std::size_t block_bytes;

  void* allocate_sync(std::size_t bytes, std::size_t /*alignment*/) const {
    if (bytes > block_bytes) throw std::bad_alloc();
    return block;
  }
  void deallocate_sync(void* /*data*/, std::size_t /*bytes*/, std::size_t /*alignment*/) const {}
  void* allocate(::cuda::stream_ref /*stream*/, std::size_t bytes, std::size_t alignment) const {
    return allocate_sync(bytes, alignment);
  }
  void deallocate(::cuda::stream_ref /*stream*/, void* /*data*/, std::size_t /*bytes*/,
                  std::size_t /*alignment*/) const {}
  bool operator==(const fixed_resource&) const = default;
};

namespace {

/// Wraps `call(count, environment)`, with an environment that requires `level`.
template <class Level, class Call>
std::optional<peer> cub_deterministic_peer(const std::string& name, const context& ctx,
                                           std::int64_t items, Level level, const Call& call) {
  // Scans need the most scratch: 8 bytes for each tile of over 1024 items, in up to 2^31 items.
  constexpr std::size_t most_scratch_bytes = std::size_t{16} << 20;
  return cub_peer(
      name, ctx, items, [=](void* scratch, std::size_t& bytes, int count, cudaStream_t stream) {
        bytes = most_scratch_bytes;
        if (scratch == nullptr) return cudaSuccess;
        const ::cuda::std::execution::prop memory{::cuda::mr::get_memory_resource,
                                                  fixed_resource{scratch, bytes}};
        return call(count, ::cuda::std::execution::env{::cuda::execution::require(level),
                                                       ::cuda::stream_ref{stream}, memory});
      });
}

}  // namespace

std::optional<peer> cub_reproducible_sum(const context& ctx, const array_view& input,
                                         const output_view& output) {
  const auto* items = static_cast<const float*>(input.data);
  auto* sum = static_cast<float*>(output.data);
  return cub_deterministic_peer("CUB gpu_to_gpu", ctx, input.layout.size(),
                                ::cuda::execution::determinism::gpu_to_gpu,
                                [=](int count, const auto& environment) {
                                  return cub::DeviceReduce::Sum(items, sum, count, environment);
                                });
}

std::optional<peer> cub_reproducible_scan(const context& ctx, const array_view& input,
                                          const output_view& output) {
  const auto* items = static_cast<const float*>(input.data);
  auto* results = static_cast<float*>(output.data);
  return cub_deterministic_peer(
      "CUB run_to_run", ctx, input.layout.size(), ::cuda::execution::determinism::run_to_run,
      [=](int count, const auto& environment) {
        return cub::DeviceScan::InclusiveSum(items, results, count, environment);
      });
}

}  // namespace warpwright::cli::peers

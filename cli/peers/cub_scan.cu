#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_scan.cuh>
#include <cuda/iterator>

#include "cli/peers/cub_deterministic.cuh"
#include "cli/peers/segmented.hpp"

namespace warpwright::cli::peers {
namespace {

/// Computes a matrix's offsets, so that CUB has none to read from memory.
struct row_start {
  int width;

  __host__ __device__ int operator()(int row) const { return row * width; }
};

/// Calls `make(items, results)` with pointers of the input's type, which is f32 or i32.
template <class Make>
std::optional<peer> with_pointers(const array_view& input, const output_view& output,
                                  const Make& make) {
  if (input.type == dtype::f32)
    return make(static_cast<const float*>(input.data), static_cast<float*>(output.data));
  return make(static_cast<const int*>(input.data), static_cast<int*>(output.data));
}

template <class Offsets>
std::optional<peer> scan_segments(const context& ctx, const array_view& input, Offsets offsets,
                                  std::int64_t segment_count, const output_view& output) {
  return with_pointers(input, output, [&](const auto* items, auto* results) {
    return cub_peer("CUB segmented", ctx, input.layout.size(),
                    [=](void* scratch, std::size_t& bytes, int /*count*/, cudaStream_t stream) {
                      return cub::DeviceSegmentedScan::InclusiveSegmentedSum(
                          scratch, bytes, items, results, offsets, offsets + 1, segment_count,
                          stream);
                    });
  });
}

}  // namespace

std::optional<peer> cub_scan(const context& ctx, const array_view& input,
                             const output_view& output) {
  return with_pointers(input, output, [&](const auto* items, auto* results) {
    return cub_peer("CUB", ctx, input.layout.size(),
                    [=](void* scratch, std::size_t& bytes, int count, cudaStream_t stream) {
                      return cub::DeviceScan::InclusiveSum(scratch, bytes, items, results, count,
                                                           stream);
                    });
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

std::optional<peer> cub_segmented_scan(const context& ctx, const array_view& input,
                                       const segments& cut, const output_view& output) {
  if (cut.offsets) {
    if (cut.offsets->type != dtype::i32) return std::nullopt;
    return scan_segments(ctx, input, static_cast<const int*>(cut.offsets->data),
                         cut.offsets->layout.size() - 1, output);
  }
  if (cut.along != 1) return std::nullopt;
  const auto starts = ::cuda::make_transform_iterator(
      ::cuda::make_counting_iterator(0), row_start{static_cast<int>(input.layout.extent(1))});
  return scan_segments(ctx, input, starts, input.layout.extent(0), output);
}

}  // namespace warpwright::cli::peers

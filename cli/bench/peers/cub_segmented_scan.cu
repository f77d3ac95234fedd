#include <cub/device/device_segmented_scan.cuh>
#include <cuda/iterator>

#include "cli/bench/peers/cub_call.cuh"
#include "cli/bench/peers/segmented.hpp"

namespace warpwright::cli::peers {
namespace {

/// Computes a matrix's offsets, so that CUB has none to read from memory.
struct row_start {
  int width;

  __host__ __device__ int operator()(int row) const { return row * width; }
};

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

#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/version.cuh>

#include "cli/peers/cub_call.cuh"
#include "cli/peers/segmented.hpp"

namespace warpwright::cli::peers {

std::optional<peer> cub_segment_sums(const context& ctx, const array_view& input,
                                     const segments& cut, const output_view& sums) {
  const auto* items = static_cast<const float*>(input.data);
  auto* results = static_cast<float*>(sums.data);
  if (cut.offsets && cut.offsets->type == dtype::i32) {
    const auto* offsets = static_cast<const int*>(cut.offsets->data);
    return cub_peer("CUB by offsets", ctx, sums.layout.size(),
                    [=](void* scratch, std::size_t& bytes, int count, cudaStream_t stream) {
                      return cub::DeviceSegmentedReduce::Sum(scratch, bytes, items, results, count,
                                                             offsets, offsets + 1, stream);
                    });
  }
#if CUB_VERSION >= 300200
  if (!cut.offsets) {
    const auto width = static_cast<int>(input.layout.extent(1));
    return cub_peer("CUB fixed-size", ctx, sums.layout.size(),
                    [=](void* scratch, std::size_t& bytes, int count, cudaStream_t stream) {
                      return cub::DeviceSegmentedReduce::Sum(scratch, bytes, items, results, count,
                                                             width, stream);
                    });
  }
#endif
  return std::nullopt;
}

std::optional<peer> cub_scan(const context& ctx, const array_view& input,
                             const output_view& output) {
  const auto scan_of = [&]<class T>(const T* items) {
    auto* results = static_cast<T*>(output.data);
    return cub_peer("CUB", ctx, input.layout.size(),
                    [=](void* scratch, std::size_t& bytes, int count, cudaStream_t stream) {
                      return cub::DeviceScan::InclusiveSum(scratch, bytes, items, results, count,
                                                           stream);
                    });
  };
  return input.type == dtype::f32 ? scan_of(static_cast<const float*>(input.data))
                                  : scan_of(static_cast<const int*>(input.data));
}

}  // namespace warpwright::cli::peers

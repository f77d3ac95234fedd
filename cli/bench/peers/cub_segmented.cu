#include <cub/device/device_segmented_reduce.cuh>

#include "cli/bench/peers/cub_call.cuh"
#include "cli/bench/peers/segmented.hpp"

namespace warpwright::cli::peers {

std::optional<peer> cub_segment_sums(const context& ctx, const array_view& input,
                                     const segments& cut, std::int64_t longest,
                                     const output_view& sums) {
  const auto* items = static_cast<const float*>(input.data);
  auto* results = static_cast<float*>(sums.data);
  if (!cut.offsets) {
    const auto width = static_cast<int>(input.layout.extent(1));
    return cub_peer("CUB fixed-size", ctx, sums.layout.size(),
                    [=](void* scratch, std::size_t& bytes, int count, cudaStream_t stream) {
                      return cub::DeviceSegmentedReduce::Sum(scratch, bytes, items, results, count,
                                                             width, stream);
                    });
  }
  if (cut.offsets->type != dtype::i32) return std::nullopt;
  const auto* offsets = static_cast<const int*>(cut.offsets->data);
  // Told the longest length, CUB gives a short segment a thread or a warp instead of a block.
  // `DeviceSegmentedReduce::Sum` has no such argument, so this calls the function beneath it.
  return cub_peer("CUB by offsets", ctx, sums.layout.size(),
                  [=](void* scratch, std::size_t& bytes, int count, cudaStream_t stream) {
                    return cub::detail::segmented_reduce::dispatch(
                        scratch, bytes, items, results, count, offsets, offsets + 1,
                        ::cuda::std::plus<>{}, 0.0F, static_cast<std::size_t>(longest), stream);
                  });
}

}  // namespace warpwright::cli::peers

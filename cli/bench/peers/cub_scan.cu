#include <cub/device/device_scan.cuh>

#include "cli/bench/peers/cub_call.cuh"
#include "cli/bench/peers/segmented.hpp"

namespace warpwright::cli::peers {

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

}  // namespace warpwright::cli::peers

#include <cub/device/device_scan.cuh>

#include "cli/bench/peers/cub_call.cuh"
#include "cli/bench/peers/segmented.hpp"

namespace warpwright::cli::peers {

std::optional<peer> cub_scan(const context& ctx, const array_view& input,
                             const output_view& output) {
  const auto scan_as = [&]<class T>() {
    return cub_peer(
        "CUB", ctx, input.layout.size(),
        [items = static_cast<const T*>(input.data), results = static_cast<T*>(output.data)](
            void* scratch, std::size_t& bytes, int count, cudaStream_t stream) {
          return cub::DeviceScan::InclusiveSum(scratch, bytes, items, results, count, stream);
        });
  };
  switch (input.type) {
    case dtype::bf16: return scan_as.operator()<cuda_type<bfloat16>>();
    case dtype::f32: return scan_as.operator()<float>();
    case dtype::f64: return scan_as.operator()<double>();
    case dtype::i32: return scan_as.operator()<int>();
    default: return std::nullopt;
  }
}

}  // namespace warpwright::cli::peers

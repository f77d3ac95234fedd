#include <cub/device/device_reduce.cuh>

#include "cli/bench/peers/cub_call.cuh"

namespace warpwright::cli::peers {

std::optional<peer> cub_extremum(const context& ctx, const array_view& input,
                                 const output_view& output, op operation) {
  return dispatch(input.type, [&]<class T>() {
    using item = cuda_type<T>;
    const auto* items = static_cast<const item*>(input.data);
    const auto unwanted_value = std::make_shared<buffer>(ctx, sizeof(item));
    return cub_peer("CUB", ctx, input.layout.size(),
                    [=](void* scratch, std::size_t& bytes, int count, cudaStream_t stream) {
                      auto* value = static_cast<item*>(output.data);
                      if (operation == op::min)
                        return cub::DeviceReduce::Min(scratch, bytes, items, value, count, stream);
                      if (operation == op::max)
                        return cub::DeviceReduce::Max(scratch, bytes, items, value, count, stream);
                      return cub::DeviceReduce::ArgMax(
                          scratch, bytes, items, static_cast<item*>(unwanted_value->data()),
                          static_cast<std::int64_t*>(output.data), count, stream);
                    });
  });
}

}  // namespace warpwright::cli::peers

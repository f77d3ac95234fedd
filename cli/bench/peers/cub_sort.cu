#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "cli/bench/peers/cub_call.cuh"
#include "cli/bench/peers/sort.hpp"

namespace warpwright::cli::peers {
namespace {

template <class Key>
std::optional<peer> sort_keys(const context& ctx, const sort_operands& on) {
  return cub_peer("CUB", ctx, on.keys.layout.size(),
                  [on](void* scratch, std::size_t& bytes, int count, cudaStream_t stream) {
                    return cub::DeviceRadixSort::SortKeys(
                        scratch, bytes, static_cast<const Key*>(on.keys.data),
                        static_cast<Key*>(on.sorted_keys.data), count, 0, 8 * sizeof(Key), stream);
                  });
}

template <class Key>
std::optional<peer> sort_pairs(const context& ctx, const sort_operands& on, const void* values,
                               void* sorted_values) {
  return cub_peer("CUB", ctx, on.keys.layout.size(),
                  [=](void* scratch, std::size_t& bytes, int count, cudaStream_t stream) {
                    return cub::DeviceRadixSort::SortPairs(
                        scratch, bytes, static_cast<const Key*>(on.keys.data),
                        static_cast<Key*>(on.sorted_keys.data),
                        static_cast<const unsigned*>(values), static_cast<unsigned*>(sorted_values),
                        count, 0, 8 * sizeof(Key), stream);
                  });
}

std::optional<peer> sort_segments(const context& ctx, const sort_operands& on,
                                  const array_view& offsets) {
  const auto* bounds = static_cast<const int*>(offsets.data);
  const auto segments = static_cast<int>(offsets.layout.size() - 1);
  return cub_peer("CUB", ctx, on.keys.layout.size(),
                  [=](void* scratch, std::size_t& bytes, int count, cudaStream_t stream) {
                    return cub::DeviceSegmentedSort::SortKeys(
                        scratch, bytes, static_cast<const unsigned*>(on.keys.data),
                        static_cast<unsigned*>(on.sorted_keys.data), count, segments, bounds,
                        bounds + 1, stream);
                  });
}

}  // namespace

std::optional<peer> cub_sort(const context& ctx, const sort_operands& operands) {
  const dtype type = operands.keys.type;
  if (operands.offsets)
    return type == dtype::u32 && !operands.values ? sort_segments(ctx, operands, *operands.offsets)
                                                  : std::nullopt;
  if (operands.values && operands.sorted_values) {
    if (type != dtype::u32 && type != dtype::u64) return std::nullopt;
    return (type == dtype::u32 ? sort_pairs<std::uint32_t>
                               : sort_pairs<std::uint64_t>)(ctx, operands, operands.values->data,
                                                            operands.sorted_values->data);
  }
  switch (type) {
    case dtype::u8: return sort_keys<std::uint8_t>(ctx, operands);
    case dtype::u32: return sort_keys<std::uint32_t>(ctx, operands);
    case dtype::u64: return sort_keys<std::uint64_t>(ctx, operands);
    case dtype::f32: return sort_keys<float>(ctx, operands);
    default: return std::nullopt;
  }
}

}  // namespace warpwright::cli::peers

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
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
  if (on.offsets) {
    if constexpr (!std::is_same_v<Key, float>) return std::nullopt;
    const auto* bounds = static_cast<const int*>(on.offsets->data);
    const auto segments = static_cast<int>(on.offsets->layout.size() - 1);
    return cub_peer("CUB", ctx, on.keys.layout.size(),
                    [=](void* scratch, std::size_t& bytes, int count, cudaStream_t stream) {
                      return cub::DeviceSegmentedRadixSort::SortPairs(
                          scratch, bytes, static_cast<const float*>(on.keys.data),
                          static_cast<float*>(on.sorted_keys.data),
                          static_cast<const unsigned*>(values),
                          static_cast<unsigned*>(sorted_values), count, segments, bounds,
                          bounds + 1, 0, 32, stream);
                    });
  }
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
  const bool has_pairs = operands.values && operands.sorted_values;
  if (operands.offsets && !has_pairs)
    return type == dtype::u32 ? sort_segments(ctx, operands, *operands.offsets) : std::nullopt;
  const auto sort = [&]<class Key>(Key) {
    return has_pairs
               ? sort_pairs<Key>(ctx, operands, operands.values->data, operands.sorted_values->data)
               : sort_keys<Key>(ctx, operands);
  };
  switch (type) {
    case dtype::u8: return has_pairs ? std::nullopt : sort_keys<std::uint8_t>(ctx, operands);
    case dtype::u32: return sort(std::uint32_t{});
    case dtype::u64: return sort(std::uint64_t{});
    case dtype::i64: return sort(std::int64_t{});
    case dtype::f32: return sort(float{});
    case dtype::f64: return has_pairs ? std::nullopt : sort_keys<double>(ctx, operands);
    default: return std::nullopt;
  }
}

}  // namespace warpwright::cli::peers

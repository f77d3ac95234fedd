#pragma once

#include <optional>

#include "cli/bench/peers/reduce.hpp"

namespace warpwright::cli::peers {

/// An ascending sort. Values, if any, are u32; offsets are i32.
struct sort_operands {
  array_view keys;
  output_view sorted_keys;
  std::optional<array_view> values;
  std::optional<output_view> sorted_values;
  std::optional<array_view> offsets;
};

/// `DeviceRadixSort`, for u32, u64, i64 and f32 keys with or without values, and for bare u8 and
/// f64 keys. With offsets, `DeviceSegmentedSort` for bare u32 keys, and `DeviceSegmentedRadixSort`
/// for pairs with f32 keys.
std::optional<peer> cub_sort(const context& ctx, const sort_operands& operands);

/// VQSort on one thread, for u32 keys. The call includes copying bare keys to the output, or
/// packing pairs into 64-bit words and unpacking them.
std::optional<peer> cpu_sort(const sort_operands& operands);

}  // namespace warpwright::cli::peers

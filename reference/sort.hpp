#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <warpwright/sort.hpp>

#include "reference/dense_array.hpp"

// `offsets` run from 0 to the keys' count, and each segment between two is sorted on its own.

namespace warpwright::reference {

/// For each place of the output, the index of the key that belongs there. With `bare`, equal keys
/// with different bits come in the order of `sort`; otherwise they keep theirs.
std::vector<std::int64_t> sorted_order(const dense_array& keys,
                                       std::span<const std::int64_t> offsets,
                                       const sort_options& options, bool bare);

// Checks of an ascending sort that take one pass, for sizes that `sorted_order` cannot afford.

/// Each segment is in order, and has the same sum of hashes as the input's.
bool is_sort_of(const dense_array& sorted, const dense_array& keys,
                std::span<const std::int64_t> offsets);

/// `indices` are u32 or i64, and count from their segment's start.
bool is_stable_order_of(const dense_array& indices, const dense_array& keys,
                        std::span<const std::int64_t> offsets);

enum class key_pattern : std::uint8_t {
  random,  ///< As `generate` draws them: uniform integers, gaussian floats.
  sorted,
  reversed,
  sixteen,  ///< Distinct values.
  zipf,     ///< Random values, of which the nth commonest has a share near n^-1.1.
  equal,
  prices,  ///< Log-normal about 30, in whole cents. Integers count the cents.
  signs,   ///< -1, 0 and 1.
};

inline constexpr std::array all_key_patterns{
    key_pattern::random, key_pattern::sorted, key_pattern::reversed, key_pattern::sixteen,
    key_pattern::zipf,   key_pattern::equal,  key_pattern::prices,   key_pattern::signs};

std::string_view name(key_pattern pattern);

dense_array generate_keys(dtype type, std::int64_t count, key_pattern pattern);

}  // namespace warpwright::reference

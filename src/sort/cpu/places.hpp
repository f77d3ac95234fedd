#pragma once

#include <cstdint>

namespace warpwright::detail::sort::cpu {

/// Up to here, comparing every key with every other is quicker than a pass over every bucket.
inline constexpr int few_keys = 64;

/// Finds each of the first `count` codes' place in a stable sort. Codes are signed, as vector
/// comparisons are. Whole vectors are used, so later items of both arrays mean nothing.
void find_places(const std::int32_t (&codes)[few_keys], int count,
                 std::int32_t (&places)[few_keys]);
void find_places(const std::int64_t (&codes)[few_keys], int count,
                 std::int64_t (&places)[few_keys]);

}  // namespace warpwright::detail::sort::cpu

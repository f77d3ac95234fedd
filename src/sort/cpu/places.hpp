#pragma once

#include <cstdint>

namespace warpwright::detail::sort::cpu {

/// Up to here, comparing every key with every other is quicker than a pass over every bucket.
inline constexpr int few_keys = 64;

/// Finds the place in a stable sort of each of the first `count` codes. Codes are signed, as vector
/// comparisons are. The code works on whole vectors, so entries from `count` on mean nothing in
/// either array.
void find_places(const std::int32_t (&codes)[few_keys], int count,
                 std::int32_t (&places)[few_keys]);
void find_places(const std::int64_t (&codes)[few_keys], int count,
                 std::int64_t (&places)[few_keys]);

}  // namespace warpwright::detail::sort::cpu

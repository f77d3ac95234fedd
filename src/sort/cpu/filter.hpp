#pragma once

#include <array>
#include <cstdint>

#include <warpwright/context.hpp>
#include <warpwright/detail/core/key_order.hpp>

namespace warpwright::detail::sort::cpu {

/// Every thread of a filter reads all the keys, so beyond this many a radix pass is quicker.
inline constexpr int max_filter_threads = 4;

/// Where each thread's part starts, and then where the last ends.
using part_bounds = std::array<std::int64_t, max_filter_threads + 1>;

/// Writes the keys' codes as one part for each thread. Parts are of about equal size, and each
/// part's codes are below the next part's. `codes` may not overlap `keys`.
part_bounds filter_into_parts(const context& ctx, int threads, key_order<std::uint32_t> order,
                              const std::uint32_t* keys, std::uint32_t* codes, std::int64_t count);

}  // namespace warpwright::detail::sort::cpu

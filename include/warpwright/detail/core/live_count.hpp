#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include <warpwright/context.hpp>
#include <warpwright/detail/core/api.hpp>
#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/core/operand.hpp>

namespace warpwright::detail {

/// The number of leading items that an operation works on, stored in the context's memory.
struct live_count {
  /// Null if the operation takes all the items.
  const void* data = nullptr;
  dtype type = dtype::i64;

  /// Reads the count, and clamps it to `[0, all]`.
  WARPWRIGHT_HOST_DEVICE std::int64_t of(std::int64_t all) const {
    if (data == nullptr) return all;
    if (type == dtype::u64)
      return smaller<std::uint64_t>(*static_cast<const std::uint64_t*>(data), all);
    if (type == dtype::u32)
      return smaller<std::int64_t>(*static_cast<const std::uint32_t*>(data), all);
    const std::int64_t count = type == dtype::i64 ? *static_cast<const std::int64_t*>(data)
                                                  : *static_cast<const std::int32_t*>(data);
    return smaller(larger<std::int64_t>(count, 0), all);
  }
};

/// Checks a call's `count` option. A `segmented` call may not have that option.
WARPWRIGHT_API live_count checked_count(const context& ctx, std::string_view operation,
                                        const std::optional<array_view>& count, bool segmented,
                                        std::initializer_list<operand> outputs);

}  // namespace warpwright::detail

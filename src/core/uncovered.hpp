#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <warpwright/detail/core/live_count.hpp>
#include <warpwright/detail/core/offsets.hpp>

namespace warpwright::detail {

/// The range of the `count` items that a scan or a sort covers. A call has offsets, a live count,
/// or neither.
WARPWRIGHT_HOST_DEVICE inline row_range covered_by(const offset_table& offsets,
                                                   const live_count& live, std::int64_t count) {
  return offsets ? offsets.covered() : row_range{0, live.of(count)};
}

/// A contiguous output whose uncovered items are to become zeros.
struct uncovered_items {
  std::byte* data;
  std::int64_t count;
  std::int64_t item_bytes;
  offset_table offsets;
  live_count live;
};

namespace gpu {
void write_zeros(const context& ctx, std::string_view operation, const uncovered_items& items);
}

}  // namespace warpwright::detail

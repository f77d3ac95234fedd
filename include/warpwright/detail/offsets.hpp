#pragma once

#include <cstdint>
#include <string_view>

#include <warpwright/context.hpp>
#include <warpwright/detail/operand.hpp>
#include <warpwright/host_device.hpp>

namespace warpwright::detail {

/// A caller's offsets into `rows` rows. On a GPU they may be bad, and nothing may trust them.
struct offset_table {
  const void* data = nullptr;
  bool wide = false;
  /// One less than the offsets.
  std::int64_t segments = 0;
  std::int64_t rows = 0;
  /// On a GPU: where kernels leave the complement of the first bad index, for `synchronize`.
  unsigned long long* fault = nullptr;

  WARPWRIGHT_HOST_DEVICE explicit operator bool() const { return data != nullptr; }

  WARPWRIGHT_HOST_DEVICE std::int64_t operator[](std::int64_t index) const {
    return wide ? static_cast<const std::int64_t*>(data)[index]
                : static_cast<const std::int32_t*>(data)[index];
  }

  /// Whether `offset` may come after `previous`.
  WARPWRIGHT_HOST_DEVICE bool follows(std::int64_t previous, std::int64_t offset) const {
    return offset >= previous && offset <= rows;
  }

  /// The first index whose offset is `row` or more; `segments + 1` if there is none. Even on bad
  /// offsets it never falls as `row` rises.
  WARPWRIGHT_HOST_DEVICE std::int64_t first_from(std::int64_t row) const {
    std::int64_t low = 0;
    for (std::int64_t high = segments + 1; low < high;) {
      const std::int64_t middle = (low + high) / 2;
      if ((*this)[middle] < row) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

#ifdef __CUDACC__
  __device__ void report(std::int64_t index) const {
    atomicMax(fault, ~static_cast<unsigned long long>(index));
  }
#endif
};

/// Whether offsets must start at 0 and end at the row count.
enum class coverage : std::uint8_t { any_rows, all_rows };

/// Checks the offsets' array, and on the CPU their values too.
offset_table checked_offsets(const context& ctx, std::string_view operation,
                             const array_view& offsets, const operand& input, const operand& output,
                             coverage needed);

/// An axis index from 0, or `argument_error`.
int checked_axis(std::string_view operation, const layout& shape, int axis);

}  // namespace warpwright::detail

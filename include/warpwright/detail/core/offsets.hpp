#pragma once

#include <cstdint>
#include <string_view>

#include <warpwright/context.hpp>
#include <warpwright/detail/core/api.hpp>
#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/core/faults.hpp>
#include <warpwright/detail/core/operand.hpp>
#include <warpwright/host_device.hpp>

namespace warpwright::detail {

struct row_range {
  std::int64_t begin;
  std::int64_t end;
};

/// A caller's offsets into `rows` rows. On a GPU they may be bad, and nothing may trust them.
struct offset_table {
  const void* data = nullptr;
  bool wide = false;
  /// One less than the number of offsets.
  std::int64_t segments = 0;
  std::int64_t rows = 0;
  /// On a GPU: see `faults.hpp`.
  unsigned long long* fault = nullptr;

  WARPWRIGHT_HOST_DEVICE explicit operator bool() const { return data != nullptr; }

  WARPWRIGHT_HOST_DEVICE std::int64_t operator[](std::int64_t index) const {
    return wide ? static_cast<const std::int64_t*>(data)[index]
                : static_cast<const std::int32_t*>(data)[index];
  }

  WARPWRIGHT_HOST_DEVICE row_range bounds(std::int64_t segment) const {
    const auto pair = [&](const auto* offsets) {
      return row_range{offsets[segment], offsets[segment + 1]};
    };
    return wide ? pair(static_cast<const std::int64_t*>(data))
                : pair(static_cast<const std::int32_t*>(data));
  }

  /// Whether `offset` may come after `previous`.
  WARPWRIGHT_HOST_DEVICE bool follows(std::int64_t previous, std::int64_t offset) const {
    return offset >= previous && offset <= rows;
  }

  /// Whether these are the bounds of a segment.
  WARPWRIGHT_HOST_DEVICE bool spans(std::int64_t begin, std::int64_t end) const {
    return begin >= 0 && follows(begin, end);
  }

  /// The first index whose offset is `row` or more; `segments + 1` if there is none. Even with bad
  /// offsets, the result never decreases as `row` increases.
  WARPWRIGHT_HOST_DEVICE std::int64_t first_from(std::int64_t row) const {
    return first_where(segments + 1, [&](std::int64_t index) { return (*this)[index] >= row; });
  }

  /// The rows from the first offset to the last. Even for bad offsets they are rows of the array.
  WARPWRIGHT_HOST_DEVICE row_range covered() const {
    const std::int64_t begin = smaller(larger<std::int64_t>((*this)[0], 0), rows);
    return {begin, smaller(larger((*this)[segments], begin), rows)};
  }

#ifdef __CUDACC__
  /// Whether `begin` and `end`, the offsets at `segment` and `segment + 1`, bound a valid segment.
  /// If not, reports the index of the first bad offset.
  __device__ bool check(std::int64_t segment, std::int64_t begin, std::int64_t end) const {
    if (spans(begin, end)) return true;
    fault_code{faulty_array::offsets, follows(0, begin) ? segment + 1 : segment}.note(fault);
    return false;
  }

  /// Checks `offset`, which was read at `index`, against the offset before it, and reports a fault.
  __device__ bool check(std::int64_t index, std::int64_t offset) const {
    return check(index - 1, index == 0 ? 0 : (*this)[index - 1], offset);
  }
#endif
};

/// Checks the array of offsets into `input`, but not their values.
WARPWRIGHT_API offset_table table_of(const context& ctx, std::string_view operation,
                                     const array_view& offsets, const operand& input,
                                     const operand& output);

/// As `table_of`, and on the CPU also checks the offsets' values.
WARPWRIGHT_API offset_table checked_offsets(const context& ctx, std::string_view operation,
                                            const array_view& offsets, const operand& input,
                                            const operand& output);

/// An axis index from 0, or `argument_error`.
WARPWRIGHT_API int checked_axis(std::string_view operation, const layout& shape, int axis);

}  // namespace warpwright::detail

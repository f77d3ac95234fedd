#pragma once

#include <cstdint>

#include <warpwright/dtype.hpp>

namespace warpwright::detail::segmented::cpu {

/// The states of `estimated_sum` for neighbouring columns, with each field side by side.
struct column_sums {
  static constexpr int most_columns = 512;

  double sums[most_columns];
  /// The largest magnitude that each sum has had.
  double peaks[most_columns];
  std::uint32_t leasts[most_columns];
};

/// Sums down the first `columns` of a matrix of f16, bf16 or f32, whose rows are contiguous.
void sum_columns(dtype type, const void* items, std::int64_t rows, std::int64_t row_stride,
                 int columns, column_sums& result);

}  // namespace warpwright::detail::segmented::cpu

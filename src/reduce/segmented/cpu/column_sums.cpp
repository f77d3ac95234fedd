// Float sums down columns, with a column in each lane.

#include "reduce/segmented/cpu/column_sums.hpp"

#include <algorithm>
#include <cmath>

#include "reduce/segmented/estimated_sums.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/segmented/cpu/column_sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::segmented::cpu::HWY_NAMESPACE {
namespace {

/// Rows that share one load and store of the sums.
constexpr int rows_at_once = 4;
constexpr int line_bytes = 64;
/// The processor's own prefetcher does not follow a short stretch of each row.
constexpr int lines_ahead = 96;

template <int Rows, class Item>
HWY_INLINE void add_rows(const Item* items, std::int64_t row_stride, int columns,
                         column_sums& result) {
#pragma omp simd
  for (int i = 0; i < columns; ++i) {
    double sum = result.sums[i];
    double peak = result.peaks[i];
    std::uint32_t least = result.leasts[i];
#pragma GCC unroll 4
    for (int row = 0; row < Rows; ++row) {
      const auto value = static_cast<float>(items[(row * row_stride) + i]);
      sum += value;
      peak = larger(peak, std::fabs(sum));
      least = smaller(least, exact::smallness(value));
    }
    result.sums[i] = sum;
    result.peaks[i] = peak;
    result.leasts[i] = least;
  }
}

template <class Item>
void sum_items(const void* data, std::int64_t rows, std::int64_t row_stride, int columns,
               column_sums& result) {
  constexpr int line_items = line_bytes / sizeof(Item);
  const auto* items = static_cast<const Item*>(data);
  const int rows_ahead = std::max(lines_ahead * line_items / columns, rows_at_once);
  std::fill_n(result.sums, columns, 0);
  std::fill_n(result.peaks, columns, 0);
  std::fill_n(result.leasts, columns, exact::smallness(0.0F));
  std::int64_t row = 0;
  for (; row + rows_at_once <= rows; row += rows_at_once) {
    for (auto next = row + rows_ahead; next < smaller(row + rows_ahead + rows_at_once, rows);
         ++next) {
      for (int i = 0; i < columns; i += line_items)
        __builtin_prefetch(items + (next * row_stride) + i);
      __builtin_prefetch(items + (next * row_stride) + columns - 1);
    }
    add_rows<rows_at_once>(items + (row * row_stride), row_stride, columns, result);
  }
  for (; row < rows; ++row) add_rows<1>(items + (row * row_stride), row_stride, columns, result);
}

}  // namespace

void sum_columns_of(dtype type, const void* items, std::int64_t rows, std::int64_t row_stride,
                    int columns, column_sums& result) {
  if (type == dtype::f32) return sum_items<float>(items, rows, row_stride, columns, result);
  if (type == dtype::f16) return sum_items<float16>(items, rows, row_stride, columns, result);
  sum_items<bfloat16>(items, rows, row_stride, columns, result);
}

}  // namespace warpwright::detail::segmented::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::segmented::cpu {

HWY_EXPORT(sum_columns_of);

void sum_columns(dtype type, const void* items, std::int64_t rows, std::int64_t row_stride,
                 int columns, column_sums& result) {
  HWY_DYNAMIC_DISPATCH(sum_columns_of)(type, items, rows, row_stride, columns, result);
}

}  // namespace warpwright::detail::segmented::cpu
#endif

#pragma once

#include <cstdint>

#include <warpwright/detail/scan/task.hpp>

namespace warpwright::detail::scan {

inline constexpr int column_walk_threads = 128;

/// For columns that are many or short: each thread has a column, and neighbouring threads have
/// neighbouring columns. Calls `step(item)` down the first `rows` rows, and writes what it returns.
template <class Item, class Result, int Batch = larger(smaller<int>(64 / sizeof(Item), 16), 1),
          class Step>
__device__ __forceinline__ void walk_column(const scan_task& task, std::int64_t rows, Step step) {
  const column_shape& shape = task.by_columns;
  const std::int64_t column = (std::int64_t{blockIdx.x} * column_walk_threads) + threadIdx.x;
  if (column >= shape.count) return;
  const Item* items = static_cast<const Item*>(task.input.data) + shape.top(shape.input, column);
  Result* results = task.output_data<Result>() + shape.top(shape.output, column);
  for (std::int64_t left = rows; left > 0; left -= Batch) {
    const auto count = static_cast<int>(smaller<std::int64_t>(left, Batch));
    Item loaded[Batch];  // All the loads go out before the first is used.
#pragma unroll
    for (int i = 0; i < Batch; ++i, items += shape.input.row) {
      if (i < count) loaded[i] = *items;
    }
#pragma unroll
    for (int i = 0; i < Batch; ++i, results += shape.output.row) {
      if (i >= count) break;
      *results = step(loaded[i]);
    }
  }
}

}  // namespace warpwright::detail::scan

#pragma once

#include <warpwright/detail/ptx/warp.cuh>

namespace warpwright {

/// Combines the values of the first `lanes` lanes, in lane order, and returns the result in lane 0;
/// the other lanes get partial results. The whole warp must call it. `combine(a, b)` needs to be
/// associative only.
template <class T, class Combine>
__device__ T warp_reduce(T value, Combine combine, int lanes = warp_width) {
  const int lane = lane_index();
#pragma unroll
  for (int distance = 1; distance < warp_width; distance *= 2) {
    const T later = shuffle_down(value, distance);
    if (lane + distance < lanes) value = combine(value, later);
  }
  return value;
}

namespace detail {

/// Reduces rows `First` to `First + Rows - 1` over each group of `Rows` lanes, and leaves one row's
/// result in each lane of the group.
template <int First, int Rows, class Row, class Combine>
__device__ auto interleave_rows(Row row, Combine combine) {
  if constexpr (Rows == 1) {
    return row(First);
  } else {
    constexpr int half = Rows / 2;
    const auto early = interleave_rows<First, half>(row, combine);
    const auto late = interleave_rows<First + half, half>(row, combine);
    const bool upper = (lane_index() & half) != 0;
    const auto other = shuffle_xor(upper ? early : late, half);
    return combine(upper ? other : early, upper ? late : other);
  }
}

/// Combines every lane's `row(0)` in lane order, then every lane's `row(1)`, and so on, into lane
/// 0. The rows share their shuffles: four rows take 8 shuffles, where a `warp_reduce` for each row
/// would take 20.
template <int Rows, class Row, class Combine>
__device__ auto warp_reduce_rows(Row row, Combine combine) {
  auto value = interleave_rows<0, Rows>(row, combine);
#pragma unroll
  for (int distance = Rows; distance < warp_width; distance *= 2) {
    value = combine(value, shuffle_down(value, distance));
  }
#pragma unroll
  for (int distance = 1; distance < Rows; distance *= 2) {
    value = combine(value, shuffle_down(value, distance));
  }
  return value;
}

}  // namespace detail
}  // namespace warpwright

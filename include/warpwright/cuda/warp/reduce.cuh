#pragma once

#include <warpwright/cuda/arch/warp.cuh>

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

}  // namespace warpwright

#pragma once

#include <warpwright/detail/ptx/warp.cuh>

// The whole warp must call these. `combine(a, b)` needs to be associative only.

namespace warpwright {

/// The values of lane 0 to this lane, combined in order.
template <class T, class Combine>
__device__ T warp_inclusive_scan(T value, Combine combine) {
  const int lane = lane_index();
#pragma unroll
  for (int distance = 1; distance < warp_width; distance *= 2) {
    const T earlier = shuffle_up(value, distance);
    if (lane >= distance) value = combine(earlier, value);
  }
  return value;
}

/// The values of the lanes before this one, combined in order; `identity` in lane 0.
template <class T, class Combine>
__device__ T warp_exclusive_scan(const T& value, Combine combine, const T& identity) {
  const T earlier = shuffle_up(warp_inclusive_scan(value, combine), 1);
  return lane_index() == 0 ? identity : earlier;
}

}  // namespace warpwright

#pragma once

#include <warpwright/detail/ptx/warp.cuh>

namespace warpwright::detail::segmented {

/// A lane's place among the lanes that share a slice.
struct team {
  int member;
  int size;
};

/// Combines a team's values in member order, into member 0. Members are `spacing` lanes apart, and
/// the whole warp calls this.
template <bool PowerOfTwo, class T, class Combine>
__device__ T team_reduce(T value, Combine combine, team lanes, int spacing = 1) {
#pragma unroll 1
  for (int distance = 1; distance < lanes.size; distance *= 2) {
    const T later = shuffle_down(value, distance * spacing);
    if (PowerOfTwo || lanes.member + distance < lanes.size) value = combine(value, later);
  }
  return value;
}

}  // namespace warpwright::detail::segmented

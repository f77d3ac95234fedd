#pragma once

#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>

namespace warpwright::detail {

/// `arrives_last` for whole warps. Every lane of the last warp to arrive gets true, and sees what
/// every lane of the other warps wrote.
__device__ inline bool warp_arrives_last(unsigned* counter, unsigned warps) {
  __syncwarp();  // All lanes have written before lane 0 arrives.
  const bool last = shuffle(lane_index() == 0 && arrives_last(counter, warps) ? 1 : 0, 0) != 0;
  __syncwarp();  // Lane 0 has arrived before any lane reads.
  return last;
}

}  // namespace warpwright::detail

#pragma once

#include <warpwright/detail/core/cuda_requirements.cuh>

namespace warpwright::detail::sort {

/// Adds one to a counter and returns its old value. CUDA does not promise in which order the lanes
/// of a warp get their tickets from one counter, though today's GPUs serve the lowest lane first.
/// The tests put a header that reverses that order in the place of this one.
__device__ __forceinline__ unsigned next_rank(unsigned* counter) { return atomicAdd(counter, 1); }

}  // namespace warpwright::detail::sort

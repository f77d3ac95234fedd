#pragma once

#include <warpwright/detail/core/hardware.cuh>

// The four things that the portable layer asks of a GPU. A wavefront is the 32 or 64 lanes that run
// together, and each of these concerns only the lanes of the caller's warp.

namespace warpwright::detail::wavefront {

/// The thread's place in its wavefront.
__device__ inline unsigned lane() {
#ifdef __HIP__
  return __lane_id();
#else
  return ((((threadIdx.z * blockDim.y) + threadIdx.y) * blockDim.x) + threadIdx.x) % warp_width;
#endif
}

/// The word of the wavefront's lane `source`.
__device__ inline std::uint32_t read_lane(std::uint32_t word, unsigned source) {
#ifdef __HIP__
  return __builtin_amdgcn_ds_bpermute(4 * source, word);  // It counts in bytes.
#else
  return __shfl_sync(all_lanes, word, source);
#endif
}

/// A bit for each of the wavefront's lanes that votes true.
__device__ inline std::uint64_t ballot(bool vote) {
#ifdef __HIP__
  return __ballot(vote ? 1 : 0);
#else
  return __ballot_sync(all_lanes, vote ? 1 : 0);
#endif
}

/// Orders the lanes' accesses to memory before the call ahead of those after it.
__device__ inline void synchronize() {
#ifdef __HIP__
  // The lanes run in step, so this only keeps the compiler from moving or merging accesses.
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#else
  __syncwarp();
#endif
}

}  // namespace warpwright::detail::wavefront

#pragma once

#include <warpwright/detail/ptx/warp.cuh>

namespace warpwright::detail::sort {

using this_warp::running_sum;

template <int Threads>
struct count_scan_storage {
  unsigned warp_totals[Threads / warp_width];
};

struct block_counts {
  unsigned earlier;
  unsigned total;
};

/// `block_exclusive_scan` for sums of 32 bits, which an NVIDIA warp can total in one instruction.
template <int Threads>
__device__ block_counts scan_counts(unsigned count, count_scan_storage<Threads>& storage) {
  const unsigned lane = threadIdx.x % warp_width;
  const unsigned warp = threadIdx.x / warp_width;
  const unsigned in_warp = running_sum(count);
  if (lane == warp_width - 1) storage.warp_totals[warp] = in_warp;
  __syncthreads();  // Every warp's total is stored.
  const unsigned total = lane < Threads / warp_width ? storage.warp_totals[lane] : 0;
  return {in_warp - count + this_warp::sum(lane < warp ? total : 0), this_warp::sum(total)};
}

}  // namespace warpwright::detail::sort

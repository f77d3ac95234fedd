#pragma once

#include <warpwright/cuda/warp/scan.cuh>
#include <warpwright/detail/core/block_storage.cuh>

// The block may have any shape whose thread count is a multiple of 32, and all of it must call.
// Put a `__syncthreads()` between two uses of one storage. `combine(a, b)` needs to be associative
// only.

namespace warpwright {

template <class T>
struct block_scan_result {
  T prefix;
  /// The whole block's total, which every thread receives.
  T total;
};

namespace detail {

/// Takes each warp's total from `inclusive` in its last lane. Returns the combined totals of the
/// earlier warps as `prefix`, which is meaningless in warp 0, and of all warps as `total`.
template <class T, class Combine, int MaxThreads>
__device__ block_scan_result<T> scan_warp_totals(const T& inclusive, Combine combine,
                                                 block_storage<T, MaxThreads>& storage) {
  if (lane_index() == warp_width - 1) storage[warp_index()] = inclusive;
  __syncthreads();  // Every warp's total is stored.
  block_scan_result<T> warps{storage[0], storage[0]};
  for (int warp = 1; warp < block_warps(); ++warp) {
    if (warp == warp_index()) warps.prefix = warps.total;
    warps.total = combine(warps.total, storage[warp]);
  }
  return warps;
}

}  // namespace detail

/// The values of thread 0 to this thread, combined in order.
template <class T, class Combine, int MaxThreads>
__device__ block_scan_result<T> block_inclusive_scan(const T& value, Combine combine,
                                                     block_storage<T, MaxThreads>& storage) {
  const T in_warp = warp_inclusive_scan(value, combine);
  const block_scan_result<T> warps = detail::scan_warp_totals(in_warp, combine, storage);
  return {detail::warp_index() == 0 ? in_warp : combine(warps.prefix, in_warp), warps.total};
}

/// The values of the threads before this one, combined in order; `identity` in thread 0.
template <class T, class Combine, int MaxThreads>
__device__ block_scan_result<T> block_exclusive_scan(const T& value, Combine combine,
                                                     const T& identity,
                                                     block_storage<T, MaxThreads>& storage) {
  const T in_warp = warp_inclusive_scan(value, combine);
  const T earlier = shuffle_up(in_warp, 1);
  const block_scan_result<T> warps = detail::scan_warp_totals(in_warp, combine, storage);
  const T before_warp = detail::warp_index() == 0 ? identity : warps.prefix;
  return {lane_index() == 0 ? before_warp : combine(before_warp, earlier), warps.total};
}

}  // namespace warpwright

#pragma once

#include "sort/cuda/network.cuh"

// Batcher's odd-even merge sort of any number of items in one thread's registers.

namespace warpwright::detail::sort::gpu::sample {

/// Merges sorted runs of `Run` items in pairs. The items stand for places `First` on in a longer
/// array, whose other items are already in their places.
template <int Run, int First, int Count>
__device__ __forceinline__ void merge_runs(unsigned (&items)[Count]) {
#pragma unroll
  for (int level = 0; level <= log2_up(Run); ++level) {
    const int gap = Run >> level;
#pragma unroll
    for (int low = First; low < First + Count; ++low) {
      const int high = low + gap;
      if (high < First + Count && low / (2 * Run) == high / (2 * Run) &&
          (low / gap) % 2 == (level == 0 ? 0 : 1))
        put_in_order(items[low - First], items[high - First]);
    }
  }
}

template <int Count, int Run = 1>
__device__ __forceinline__ void sort_items(unsigned (&items)[Count]) {
  merge_runs<Run, 0>(items);
  if constexpr (2 * Run < Count) sort_items<Count, 2 * Run>(items);
}

}  // namespace warpwright::detail::sort::gpu::sample

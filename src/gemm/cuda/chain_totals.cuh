#pragma once

#include <warpwright/cuda/block/tile.cuh>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>

#include "gemm/summation.hpp"

namespace warpwright::detail::gemm::gpu {

/// The sums of the finished slabs of a thread's `Count` fused multiply-add chains. The chains fill
/// its registers, so these wait in shared memory. k goes by in chunks of `ChunkDepth`.
template <class Number, int Count, int ChunkDepth>
class chain_totals {
 public:
  /// The warp has `Count` numbers for each lane at `memory`, unless all of k is one chain.
  __device__ chain_totals(Number* memory, bool has_slabs)
      : totals_(reinterpret_cast<vector*>(memory) + lane_index()), step_(has_slabs ? 1 : 0) {}

  /// After each chunk but the last. If a slab has ended, moves its sums to the totals.
  __device__ __forceinline__ void end_chunk(Number* sums) {
    chunks_ += step_;
    if (chunks_ == 0 || chunks_ % slab_chunks != 0) return;
    add_to(sums, chunks_ > slab_chunks);
#pragma unroll
    for (int i = 0; i < Count; i += vector_items) {
      vector items;
#pragma unroll
      for (int j = 0; j < vector_items; ++j) {
        items.items[j] = sums[i + j];
        sums[i + j] = 0;
      }
      totals_[i / vector_items * warp_width] = items;
    }
  }

  /// Adds the earlier slabs to the last.
  __device__ __forceinline__ void finish(Number* sums) const {
    add_to(sums, chunks_ >= slab_chunks);
  }

 private:
  static constexpr int slab_chunks = in_slabs.slab_depth / ChunkDepth;
  static constexpr int vector_items = vector_bytes / sizeof(Number);
  using vector = aligned_run<Number, vector_items>;

  __device__ __forceinline__ void add_to(Number* sums, bool wanted) const {
    if (!wanted) return;
#pragma unroll
    for (int i = 0; i < Count; i += vector_items) {
      const vector items = totals_[i / vector_items * warp_width];
#pragma unroll
      for (int j = 0; j < vector_items; ++j) sums[i + j] += items.items[j];
    }
  }

  vector* totals_;
  int step_;
  int chunks_ = 0;
};

}  // namespace warpwright::detail::gemm::gpu

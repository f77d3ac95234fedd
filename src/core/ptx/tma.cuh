#pragma once

#include <cstdint>

#include <warpwright/detail/core/cuda_requirements.cuh>

// Hopper's Tensor Memory Accelerator (TMA), which moves a box of a four-axis array between global
// and shared memory. `map` points to a `CUtensorMap`. Items outside the array load as zeros. They
// are not stored, unless they share an aligned 16 bytes with an item inside the array.

namespace warpwright::detail {

/// A box's first item; `x` is along the contiguous axis.
struct box_origin {
  int x;
  int y;
  int z;
  int w;
};

__device__ inline void prefetch_tensor_map(const void* map) {
  asm volatile("prefetch.tensormap [%0];" : : "l"(map) : "memory");
}

/// The box's bytes count towards `barrier`.
__device__ inline void load_box(std::uint32_t shared, const void* map, box_origin at,
                                std::uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4, %5}], [%6];"
      :
      : "r"(shared), "l"(map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(barrier)
      : "memory");
}

/// Multicasts the box to each of the cluster's blocks that has a bit in `blocks`. The bytes count
/// towards each block's own barrier.
__device__ inline void load_box(std::uint32_t shared, const void* map, box_origin at,
                                std::uint32_t barrier, std::uint16_t blocks) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::"
      "cluster "
      "[%0], [%1, {%2, %3, %4, %5}], [%6], %7;"
      :
      : "r"(shared), "l"(map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(barrier), "h"(blocks)
      : "memory");
}

/// Orders this thread's use of shared memory before TMA's.
__device__ inline void fence_for_tma() {
  asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
}

__device__ inline void store_box(const void* map, box_origin at, std::uint32_t shared) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];\n"
      "cp.async.bulk.commit_group;"
      :
      : "l"(map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(shared)
      : "memory");
}

/// Waits until only this thread's latest `Pending` stores can still be reading shared memory.
template <int Pending>
__device__ void wait_for_box_reads() {
  asm volatile("cp.async.bulk.wait_group.read %0;" : : "n"(Pending) : "memory");
}

}  // namespace warpwright::detail

#pragma once

#include <cstdint>

#include <warpwright/detail/core/cuda_requirements.cuh>

// Hopper's barriers in shared memory, named by their `shared_address`, and its clusters of blocks.
// A barrier's phase ends when all its arrivals, and all the bytes that it expects, have come.

namespace warpwright::detail {

inline constexpr int barrier_bytes = 8;

__device__ inline void init_barrier(std::uint32_t barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
               :
               : "r"(barrier), "r"(arrivals)
               : "memory");
}

/// Orders `init_barrier` before any use by TMA or, after `wait_for_cluster`, by other
/// blocks.
__device__ inline void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" : : : "memory");
}

/// Waits for the end of the latest phase of this parity. A new barrier behaves as if an odd phase
/// had just ended.
__device__ inline void wait_for_phase(std::uint32_t barrier, std::uint32_t parity) {
  asm volatile(
      "{\n .reg .pred over;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
      "@!over bra again;\n}"
      :
      : "r"(barrier), "r"(parity)
      : "memory");
}

__device__ inline void arrive(std::uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" : : "r"(barrier) : "memory");
}

__device__ inline void arrive_and_expect(std::uint32_t barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               :
               : "r"(barrier), "r"(bytes)
               : "memory");
}

/// Arrives once this thread's earlier `cp.async` copies have landed, and returns at once.
__device__ inline void arrive_after_copies(std::uint32_t barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" : : "r"(barrier) : "memory");
}

/// If `wanted`, arrives at the barrier with this address in the cluster's block `rank`. Only the
/// arrival is predicated, since a predicated result would hold a register for the whole kernel.
__device__ inline void arrive_in_block(std::uint32_t barrier, int rank, bool wanted) {
  asm volatile(
      "{\n .reg .pred wanted;\n .reg .b32 there;\n"
      "setp.ne.b32 wanted, %2, 0;\n"
      "mapa.shared::cluster.u32 there, %0, %1;\n"
      "@wanted mbarrier.arrive.shared::cluster.b64 _, [there];\n}"
      :
      : "r"(barrier), "r"(rank), "r"(static_cast<int>(wanted))
      : "memory");
}

/// `__syncthreads` for warps that come to it from different places in the code.
__device__ inline void sync_roles() { asm volatile("barrier.sync 0;" : : : "memory"); }

/// The two halves of a barrier for every thread of the cluster that has not exited. It orders
/// nothing but `publish_barriers`.
__device__ inline void arrive_in_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed;" : : : "memory");
}
__device__ inline void wait_for_cluster() { asm volatile("barrier.cluster.wait;" : : : "memory"); }

/// Stores four floats in the shared memory of the cluster's block `rank`. Their bytes count towards
/// that block's `barrier`.
__device__ inline void send_to_block(std::uint32_t place, std::uint32_t barrier, int rank,
                                     const float* four) {
  asm volatile(
      "{\n .reg .b32 there, theirs;\n"
      "mapa.shared::cluster.u32 there, %0, %2;\n mapa.shared::cluster.u32 theirs, %1, %2;\n"
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [there], {%3, %4, %5, "
      "%6}, [theirs];\n}"
      :
      : "r"(place), "r"(barrier), "r"(rank), "f"(four[0]), "f"(four[1]), "f"(four[2]), "f"(four[3])
      : "memory");
}

/// True in one lane of a converged warp, the same one each time.
__device__ inline bool elect_lane() {
  int elected = 0;
  asm volatile("{\n .reg .pred one;\n elect.sync _|one, 0xffffffff;\n selp.b32 %0, 1, 0, one;\n}"
               : "=r"(elected));
  return elected != 0;
}

}  // namespace warpwright::detail

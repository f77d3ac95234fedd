#pragma once

#include <cstdint>

#include "gemm/cuda/sm90/wgmma_ring.cuh"

// Split-K within a cluster, which saves a small product its second launch. Each block sums one slab
// of the tile. The sums of warp w of every block go to block `w % pieces`, whose warp w adds them
// in order. The inboxes take the place of the ring, so they cost it no stages.

namespace warpwright::detail::gemm::gpu {

/// Run by one lane of each multiplying warp, before `publish_barriers`.
__device__ inline void open_inbox(const block_ring& ring, int warp) {
  init_barrier(ring.inbox_full(warp), 1);
  arrive_and_expect(ring.inbox_full(warp), ring.plan.joined_pieces * ring.plan.message_bytes());
}

/// Returns whether this warp is the one to finish its rows. If so, `sums` has their final sums.
template <int Size>
__device__ __forceinline__ bool join_slabs(const block_ring& ring, int warp, float (&sums)[Size]) {
  const wgmma_plan& plan = ring.plan;
  const int pieces = plan.joined_pieces;
  const auto piece = static_cast<int>(blockIdx.x);
  int owner = warp;
  int slot = 0;
  for (; owner >= pieces; owner -= pieces) ++slot;
  const std::uint32_t inbox =
      ring.address + (slot * pieces * plan.message_bytes()) + (lane_index() * vector_bytes);
  const auto for_each_vector = [&](auto visit) {
#pragma unroll
    for (int i = 0; i < max_joined_columns / 2; i += 4) {
      if (i % 16 == 0 && 2 * i >= plan.tile.columns) return;
      visit(sums + i, i / 4 * warp_width * vector_bytes);
    }
  };
  arrive_in_cluster();
  wait_for_cluster();  // Every block has opened its inboxes, and has finished reading its ring.
  for_each_vector([&](const float* four, int place) {
    send_to_block(inbox + (piece * plan.message_bytes()) + place, ring.inbox_full(warp), owner,
                  four);
  });
  if (owner != piece) return false;

  wait_for_phase(ring.inbox_full(warp), 0);
#pragma unroll
  for (float& sum : sums) sum = -0.0F;
#pragma unroll 1
  for (int from = 0; from < pieces; ++from) {
    for_each_vector([&](float* four, int place) {
      const float4 sent = *static_cast<const float4*>(
          __cvta_shared_to_generic(inbox + (from * plan.message_bytes()) + place));
      four[0] += sent.x;
      four[1] += sent.y;
      four[2] += sent.z;
      four[3] += sent.w;
    });
  }
  return true;
}

}  // namespace warpwright::detail::gemm::gpu

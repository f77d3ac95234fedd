#pragma once

#include <cstdint>

#include "core/ptx/mma.cuh"

#include "gemm/cuda/epilogue.cuh"
#include "gemm/cuda/sm90/wgmma_methods.cuh"

namespace warpwright::detail::gemm::gpu {

#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || !defined(__CUDA_ARCH__)
inline constexpr bool compiles_wgmma = true;
#else
inline constexpr bool compiles_wgmma = false;
#endif

/// One warpgroup fetches, and up to two multiply.
inline constexpr int wgmma_threads = 3 * warpgroup_threads;

/// Calls `Method::sum` for a tile width that is known only at run time. Each width's loop is a few
/// dozen instructions, so one kernel holds every width's loop and shares the rest of the code.
template <class Method, int Least = 32, int Most = Method::max_width>
__device__ __forceinline__ void sum_tile(float (&sums)[Method::max_width / 2], ring_reader& ring,
                                         int stages) {
  constexpr int middle = (Least + Most) / 32 * 16;
  if constexpr (Least == Most) {
    if constexpr (has_width(Method::kind, Least)) Method::template sum<Least>(sums, ring, stages);
  } else if (ring.plan().tile.columns <= middle) {
    sum_tile<Method, Least, middle>(sums, ring, stages);
  } else {
    sum_tile<Method, middle + 16, Most>(sums, ring, stages);
  }
}

/// Rounds a warp's sums to 16 bits and hands them to TMA, which writes them while the
/// next tile is under way.
template <class Item, int Size>
__device__ __forceinline__ void store_boxes(const wgmma_plan& plan, const float (&sums)[Size],
                                            const subtile_place& corner, int boxes,
                                            std::uint32_t staging) {
  const int lane = lane_index();
  const epilogue<float> last_step(plan.output.c);
#pragma unroll
  for (int box = 0; box < 2 * Size / box_columns; ++box) {
    if (box == boxes) break;
    const std::uint32_t slot =
        staging + ((box < plan.staging_slots ? box : box - plan.staging_slots) * staging_bytes);
    std::uint32_t pairs[box_columns / 16][4];
#pragma unroll
    for (int i = 0; i < box_columns / 4; ++i) {
      const float* two = sums + (box * box_columns / 2) + (2 * i);
      pairs[i / 4][i % 4] =
          pack_halves<std::is_same_v<Item, bfloat16>>(last_step(two[0]), last_step(two[1]));
    }
    // TMA has read what the slot held before.
    if (box == 0) wait_for_box_reads<0>();
    if (box >= plan.staging_slots) wait_for_box_reads<1>();
    __syncwarp();
#pragma unroll
    for (int i = 0; i < box_columns / 16; ++i) {
      const int vector = ((2 * i) + (lane / 16)) ^ (lane % 8);
      store_matrices(slot + (lane % 16 * stage_row_bytes) + (vector * vector_bytes), pairs[i]);
    }
    fence_for_tma();
    __syncwarp();  // Every lane's fence comes before the store.
    if (lane == 0)
      store_box(&plan.maps[2], {corner.column + (box * box_columns), corner.row, corner.batch},
                slot);
  }
}

template <class Method>
__device__ __forceinline__ void multiply_tiles(const block_ring& ring, int warp) {
  using narrow = typename Method::narrow;
  constexpr bool halves = Method::kind == method::halves;
  const wgmma_plan& plan = ring.plan;
  std::byte* staging =
      ring.memory + plan.staging_offset() + (warp * plan.staging_slots * staging_bytes);
  auto* subtile = reinterpret_cast<float*>(staging);
  ring_reader reader(ring, warp / 4);
  float sums[Method::max_width / 2] = {};

  ring.for_each_tile(ring.first_tile(), [&](const tile_place& tile) {
    sum_tile<Method>(sums, reader, divide_up(static_cast<int>(tile.depth), Method::stage_items));
    const subtile_place corner{tile.layer, tile.row + (warp * subtile_rows), tile.column};
    // A cluster's tiles may reach past C.
    if (corner.row >= plan.output.m || corner.column >= plan.output.n) return;
    const int columns = smaller(plan.tile.columns, plan.output.n - tile.column);
    // TMA stores whole vectors, even one that is only partly inside C.
    const int boxes =
        columns % 8 == 0 ? plan.stored_boxes : smaller(plan.stored_boxes, columns / box_columns);
    if constexpr (halves) store_boxes<narrow>(plan, sums, corner, boxes, shared_address(staging));
#pragma unroll 1
    for (int column = boxes * box_columns; column < columns; column += subtile_columns) {
      if constexpr (halves) {
        wait_for_box_reads<0>();  // The subtile reuses a box's staging memory.
        __syncwarp();
      }
#pragma unroll
      for (int first = 0; first < Method::max_width; first += subtile_columns) {
        if (first == column) stage_fragments(subtile, sums + (first / 2));
      }
      const subtile_place place{corner.batch, corner.row, corner.column + column};
      if constexpr (halves) {
        store_subtile<float, narrow>(plan.output, place, subtile, columns - column);
      } else {
        store_subtile<float>(plan.output, place, subtile, columns - column);
      }
    }
  });
  if constexpr (halves) wait_for_box_reads<0>();  // Shared memory must outlive TMA's reads.
}

/// The multiplying warps initialise the barriers while the fetching warps find their first tile.
/// Each warp takes only a few barriers, since a warp initialises them slowly, one after another.
__device__ inline void set_up(const block_ring& ring, int warp) {
  const wgmma_plan& plan = ring.plan;
  if (elect_lane()) {
    if (warp < 2) prefetch_tensor_map(&plan.maps[warp]);
#pragma unroll 1
    for (int stage = warp; stage < plan.stages; stage += plan.warps()) {
      init_barrier(ring.full(stage), 1);
      init_barrier(ring.empty(stage), plan.warps() * plan.cluster());
    }
    publish_barriers();
    if (warp == 2 && plan.stored_boxes > 0) prefetch_tensor_map(&plan.maps[2]);
  }
  __syncwarp();  // The elected lane rejoins the others: the multiplies need a converged warp.
}

/// Hopper's pipeline, a persistent, warp-specialised kernel. One warpgroup keeps TMA filling a ring
/// of stages, across tile boundaries, and each other warpgroup multiplies 64 rows of the tile.
/// Compiled for another GPU, the kernel has no body, which the host detects from its launch bound
/// of one warp.
template <class Method>
__global__ void __launch_bounds__(compiles_wgmma ? wgmma_threads : warp_width, 1)
    wgmma_kernel(const __grid_constant__ wgmma_plan plan) {
  if constexpr (compiles_wgmma) {
    const int warp = block_warp();
    const block_ring ring(plan);
    // Over the three warpgroups, 40 and 232 registers a thread average the 168 that the block
    // starts with.
    if (warp < 4) {
      lower_registers<40>();
      fill_ring<Method::stage_items>(ring, warp);
    } else {
      set_up(ring, warp - 4);
      ring.open();
      raise_registers<232>();
      multiply_tiles<Method>(ring, warp - 4);
    }
  }
}

}  // namespace warpwright::detail::gemm::gpu

#pragma once

#include <cstdint>

#include "gemm/cuda/sm90/wgmma_epilogue.cuh"
#include "gemm/cuda/sm90/wgmma_join.cuh"
#include "gemm/cuda/sm90/wgmma_methods.cuh"
#include "gemm/cuda/sm90/wgmma_slabs.cuh"

namespace warpwright::detail::gemm::gpu {

/// One warpgroup fetches, and up to two multiply.
inline constexpr int wgmma_threads = 3 * warpgroup_threads;

/// Calls `Method::sum` for a tile width that is known only at run time. Each width's loop is a few
/// dozen instructions, so one kernel holds every width's loop and shares the rest of the code.
template <class Method, int Least = 32, int Most = Method::max_width>
__device__ __forceinline__ void sum_slab(float (&sums)[Method::max_width / 2], ring_reader& ring,
                                         int stages) {
  constexpr int middle = (Least + Most) / 32 * 16;
  if constexpr (Least == Most) {
    if constexpr (has_width(Method::kind, Least)) Method::template sum<Least>(sums, ring, stages);
  } else if (ring.plan().tile.columns <= middle) {
    sum_slab<Method, Least, middle>(sums, ring, stages);
  } else {
    sum_slab<Method, middle + 16, Most>(sums, ring, stages);
  }
}

template <class Method, tiling Tiling>
__device__ __forceinline__ void multiply_tiles(const block_ring& ring, int warp) {
  constexpr int parts = parts_of(Method::kind);
  constexpr int slab_stages = hopper_order(Method::kind).slab_depth / Method::stage_items * parts;
  const wgmma_plan& plan = ring.plan;
  const auto staging = [&] {
    return static_cast<std::byte*>(__cvta_shared_to_generic(
        ring.address + plan.staging_offset + (warp * plan.staging_slots * staging_bytes)));
  };
  ring_reader reader(ring, warp / 4, Tiling == tiling::joined ? static_cast<int>(blockIdx.x) : 0);
  float sums[Method::max_width / 2] = {};

  const auto multiply_tile = [&](const tile_place& tile) {
    const int stages =
        static_cast<int>(divide_up<unsigned>(tile.depth, Method::stage_items)) * parts;
    // A warpgroup with no rows leaves the tensor cores to the other.
    if (tile.row + (warp / 4 * wgmma_rows) >= tile.row_end || tile.column >= plan.job.output.n)
        [[unlikely]] {
#pragma unroll 1
      for (int i = 0; i < stages; ++i) reader.release(reader.take());
      return;
    }
    const item_place corner = corner_of(tile).moved(warp * subtile_rows, 0);
    if (warp == 0) prefetch_biases(ring, tile);
    slab_totals<Method> totals;
    totals.clear();
#pragma unroll 1
    for (int done = 0; Tiling != tiling::k_groups || stages > 0;) {
      sum_slab<Method>(sums, reader, smaller(stages - done, slab_stages));
      if constexpr (Method::kind == method::bf16x6)
        redo_overflows(plan, tile, corner.row, done / parts, sums);
      done += slab_stages;
      if (done >= stages || Tiling == tiling::joined) break;
      totals.take(plan, sums, staging(), done == slab_stages);
    }
    if (stages > slab_stages && Tiling != tiling::joined) totals.add_to(plan, sums, staging());
    if (Tiling == tiling::k_groups && stages == 0) {
#pragma unroll
      for (float& sum : sums) sum = 0;
    }
    if (corner.row >= tile.row_end) return;
    if constexpr (Tiling == tiling::joined) {
      if (!join_slabs(ring, warp, sums)) return;
    }
    if constexpr (Method::kind == method::f16x3) undo_line_scales(plan, tile, corner.row, sums);
    store_sums<typename Method::narrow, Tiling>(plan, sums, corner, tile.row_end, staging());
  };
  ring.for_each_tile<Tiling>(ring.first_tile<Tiling>(), multiply_tile);
  // Shared memory must outlive the copies from it and to it.
  wait_for_box_reads<0>();
  close_copy_group();
  wait_for_copy_groups<0>();
}

/// The multiplying warps initialise the barriers while the fetching warps find their first tile.
/// Each warp takes only a few barriers, since a warp initialises them slowly, one after another.
template <tiling Tiling>
__device__ void set_up(const block_ring& ring, int warp) {
  const wgmma_plan& plan = ring.plan;
  if (elect_lane()) {
    if (warp < 2) prefetch_tensor_map(&plan.maps[warp]);
#pragma unroll 1
    for (int stage = warp; stage < plan.stages; stage += plan.warps()) {
      init_barrier(ring.full(stage), 1);
      init_barrier(ring.empty(stage), plan.warps() * plan.cluster());
    }
    if constexpr (Tiling == tiling::joined) open_inbox(ring, warp);
    publish_barriers();
    if (warp == 2 && plan.stored_boxes > 0) prefetch_tensor_map(&plan.maps[2]);
  }
  __syncwarp();  // The elected lane rejoins the others: the multiplies need a converged warp.
}

/// Hopper's pipeline, a persistent, warp-specialised kernel. One warpgroup keeps TMA filling a ring
/// of stages, across tile boundaries, and each other warpgroup multiplies 64 rows of the tile.
/// Compiled for another GPU, the kernel has no body, which the host detects from its launch bound
/// of one warp.
template <class Method, tiling Tiling = tiling::plain>
__global__ void __launch_bounds__(compiles_wgmma ? wgmma_threads : warp_width, 1)
    wgmma_kernel(const __grid_constant__ wgmma_plan plan) {
  if constexpr (compiles_wgmma) {
    const block_ring ring(plan);
    // Over the three warpgroups, 24 and 240 registers a thread average the 168 that the block
    // starts with.
    if (block_warp() < 4) {
      lower_registers<24>();
      fill_ring<Method, Tiling>(ring, block_warp());
    } else {
      set_up<Tiling>(ring, block_warp() - 4);
      ring.open();
      raise_registers<240>();
      multiply_tiles<Method, Tiling>(ring, block_warp() - 4);
    }
  }
}

}  // namespace warpwright::detail::gemm::gpu

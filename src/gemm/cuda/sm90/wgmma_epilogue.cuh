#pragma once

#include <cstdint>

#include "core/ptx/load.cuh"
#include "core/ptx/mma.cuh"

#include "gemm/cuda/epilogue.cuh"
#include "gemm/cuda/sm90/wgmma_ring.cuh"

// How a warp of Hopper's kernel writes its 16 rows of a tile.

namespace warpwright::detail::gemm::gpu {

/// One warp starts to fetch the biases that the block will need at the end of its tile.
__device__ inline void prefetch_biases(const block_ring& ring, const tile_place& tile) {
  const job_output& output = ring.plan.job.output;
  const bias_vector& bias = output.c.bias;
  if (bias.data == nullptr) [[likely]]
    return;
  const int lane = lane_index();
  const item_place place{0, tile.layer, smaller(tile.row + (4 * lane), output.m - 1),
                         smaller(tile.column + (8 * lane), output.n - 1)};
  const int item_bytes = bias.type == dtype::f32 ? 4 : 2;
  touch_in_l1(static_cast<const std::byte*>(bias.data) + (bias_index(bias, place) * item_bytes),
              ring.spare_word(lane));
}

/// Rounds a warp's sums to 16 bits and hands them to TMA, which writes them while the next tile is
/// under way. `bias_of(i)` is the bias of `sums[i]`.
template <class Item, tiling Tiling, int Size, class BiasOf>
__device__ __forceinline__ void store_boxes(const wgmma_plan& plan, const float (&sums)[Size],
                                            const item_place& corner, int row_end, int boxes,
                                            std::uint32_t staging, BiasOf bias_of) {
  const job_output& output = plan.job.output;
  const int lane = lane_index();
  const epilogue<float> last_step(output.c);
#pragma unroll
  for (int box = 0; box < 2 * Size / box_columns; ++box) {
    if (box == boxes) break;
    const std::uint32_t slot =
        staging + ((box < plan.staging_slots ? box : box - plan.staging_slots) * staging_bytes);
    std::uint32_t pairs[box_columns / 16][4];
#pragma unroll
    for (int i = 0; i < box_columns / 4; ++i) {
      const int first = (box * box_columns / 2) + (2 * i);
      pairs[i / 4][i % 4] = pack_halves<std::is_same_v<Item, bfloat16>>(
          last_step(sums[first], bias_of(first)), last_step(sums[first + 1], bias_of(first + 1)));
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
    const int x = corner.column + (box * box_columns);
    if (lane == 0) {
      store_box(&plan.maps[2],
                Tiling == tiling::row_groups
                    ? windowed_origin(x, corner.row, row_end, subtile_rows)
                    : box_origin{x, corner.row, corner.batch, corner.outer},
                slot);
    }
  }
}

/// C's items are f32 or `Narrow`.
template <class Narrow, tiling Tiling, int Size>
__device__ __forceinline__ void store_sums(const wgmma_plan& plan, const float (&sums)[Size],
                                           const item_place& corner, int row_end,
                                           std::byte* staging) {
  constexpr bool halves = sizeof(Narrow) == 2;
  const job_output& output = plan.job.output;
  const int columns = smaller(plan.tile.columns, output.n - corner.column);
  // TMA stores whole vectors, even one that is only partly inside C.
  const int boxes = smaller(plan.stored_boxes,
                            (columns + (columns % 8 == 0 ? box_columns - 1 : 0)) / box_columns);
  if constexpr (halves) {
    const auto store_with = [&](auto bias_of) {
      store_boxes<Narrow, Tiling>(plan, sums, corner, row_end, boxes, shared_address(staging),
                                  bias_of);
    };
    const int lane = lane_index();
    if (output.c.bias.column_stride == 0) [[likely]] {
      float of_rows[2];
      load_biases(output.c.bias, of_rows, [&](int i) {
        return item_place{0, corner.batch, smaller(corner.row + (lane / 4) + (8 * i), output.m - 1),
                          0};
      });
      store_with([&](int index) { return of_rows[index / 2 % 2]; });
    } else {
      // Each lane has the bias of one column in every 32.
      float of_columns[2 * Size / warp_width];
      load_biases(output.c.bias, of_columns, [&](int i) {
        return item_place{0, corner.batch, 0,
                          smaller(corner.column + lane + (warp_width * i), output.n - 1)};
      });
      float of_pair[2] = {};
      store_with([&](int index) {
        const int column = (index / 4 * 8) + (index % 2);
        if (index % 4 < 2)
          of_pair[index % 2] = shuffle(of_columns[column / warp_width], column + (lane % 4 * 2));
        return of_pair[index % 2];
      });
    }
  }
  auto* subtile = reinterpret_cast<float*>(staging);
#pragma unroll 1
  for (int column = boxes * box_columns; column < columns; column += subtile_columns) {
    if constexpr (halves) {
      wait_for_box_reads<0>();  // The subtile reuses a box's staging memory.
      __syncwarp();
    }
#pragma unroll
    for (int first = 0; first < 2 * Size; first += subtile_columns) {
      if (first == column) stage_fragments(subtile, sums + (first / 2));
    }
    if constexpr (halves) {
      store_subtile<float, Narrow>(output, corner.moved(0, column), row_end, subtile,
                                   columns - column);
    } else {
      store_subtile<float>(output, corner.moved(0, column), row_end, subtile, columns - column);
    }
  }
}

}  // namespace warpwright::detail::gemm::gpu

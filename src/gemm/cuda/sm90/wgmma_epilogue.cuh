#pragma once

#include <cstdint>

#include "core/ptx/mma.cuh"

#include "gemm/cuda/epilogue.cuh"
#include "gemm/cuda/sm90/wgmma_ring.cuh"

// How a warp of Hopper's kernel writes its 16 rows of a tile.

namespace warpwright::detail::gemm::gpu {

/// Starts to fetch the biases that the warp will need at the end of its tile.
__device__ inline void prefetch_biases(const wgmma_plan& plan, const item_place& corner,
                                       int row_end) {
  const job_output& output = plan.job.output;
  const bias_vector& bias = output.c.bias;
  if (bias.data == nullptr) return;
  const item_place place{0, corner.batch, smaller(corner.row, row_end - 1),
                         smaller(corner.column + (8 * lane_index()), output.n - 1)};
  const int item_bytes = bias.type == dtype::f32 ? 4 : 2;
  prefetch_to_l1(static_cast<const std::byte*>(bias.data) + (bias_index(bias, place) * item_bytes));
}

/// Rounds a warp's sums to 16 bits and hands them to TMA, which writes them while the next tile is
/// under way.
template <class Item, group_axis Cuts, int Size>
__device__ __forceinline__ void store_boxes(const wgmma_plan& plan, const float (&sums)[Size],
                                            const item_place& corner, int row_end, int boxes,
                                            std::uint32_t staging) {
  const job_output& output = plan.job.output;
  const int lane = lane_index();
  const epilogue<float> last_step(output.c);
  // Each lane has the bias of one column in every 32. If the bias changes from row to row instead,
  // the first two entries have those of the lane's own rows.
  float biases[2 * Size / warp_width];
  load_biases(output.c.bias, biases, [&](int i) {
    return item_place{0, corner.batch, smaller(corner.row + (lane / 4) + (8 * i), row_end - 1),
                      smaller(corner.column + lane + (warp_width * i), output.n - 1)};
  });
#pragma unroll
  for (int box = 0; box < 2 * Size / box_columns; ++box) {
    if (box == boxes) break;
    const std::uint32_t slot =
        staging + ((box < plan.staging_slots ? box : box - plan.staging_slots) * staging_bytes);
    std::uint32_t pairs[box_columns / 16][4];
    const auto round_with = [&](auto bias_of) {
#pragma unroll
      for (int eighth = 0; eighth < box_columns / 8; ++eighth) {
        const int column = (box * box_columns) + (8 * eighth);
        const float* four = sums + (column / 2);
        float own[4];
        bias_of(column, own);
#pragma unroll
        for (int i = 0; i < 4; i += 2) {
          pairs[eighth / 2][(eighth % 2 * 2) + (i / 2)] =
              pack_halves<std::is_same_v<Item, bfloat16>>(last_step(four[i], own[i]),
                                                          last_step(four[i + 1], own[i + 1]));
        }
      }
    };
    if (output.c.bias.column_stride == 0) {
      round_with([&](int /*column*/, float (&own)[4]) {
        own[0] = own[1] = biases[0];
        own[2] = own[3] = biases[1];
      });
    } else {
      round_with([&](int column, float (&own)[4]) {
        own[0] = own[2] = shuffle(biases[column / warp_width], column + (lane % 4 * 2));
        own[1] = own[3] = shuffle(biases[column / warp_width], column + (lane % 4 * 2) + 1);
      });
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
                Cuts == group_axis::rows ? windowed_origin(x, corner.row, row_end, subtile_rows)
                                         : box_origin{x, corner.row, corner.batch, corner.outer},
                slot);
    }
  }
}

/// C's items are f32 or `Narrow`.
template <class Narrow, group_axis Cuts, int Size>
__device__ __forceinline__ void store_sums(const wgmma_plan& plan, const float (&sums)[Size],
                                           const item_place& corner, int row_end,
                                           std::byte* staging) {
  constexpr bool halves = sizeof(Narrow) == 2;
  const job_output& output = plan.job.output;
  const int columns = smaller(plan.tile.columns, output.n - corner.column);
  // TMA stores whole vectors, even one that is only partly inside C.
  const int boxes = smaller(plan.stored_boxes,
                            (columns + (columns % 8 == 0 ? box_columns - 1 : 0)) / box_columns);
  if constexpr (halves)
    store_boxes<Narrow, Cuts>(plan, sums, corner, row_end, boxes, shared_address(staging));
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

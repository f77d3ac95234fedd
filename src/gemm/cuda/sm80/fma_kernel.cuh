#pragma once

#include <cstdint>

#include "gemm/cuda/chain_totals.cuh"
#include "gemm/cuda/sm80/fma_stages.cuh"

namespace warpwright::detail::gemm::gpu {

/// Each thread runs one fused multiply-add chain, in order of k, for each slab of each of its
/// items of C: 4 x 4 of each of its warp's subtiles. Without `InSlabs`, all of k is one slab.
template <class Shape, bool InSlabs, class... Narrow>
__global__ void __launch_bounds__(Shape::threads, Shape::resident)
    fma_kernel(const __grid_constant__ gemm_job job, const __grid_constant__ tile_order order) {
  using number = typename Shape::number;
  using four = aligned_run<number, 4>;
  using a_copier = fma_copier<Shape, Shape::rows>;
  using b_copier = fma_copier<Shape, Shape::columns>;
  constexpr int stage_items = a_copier::stage_items + b_copier::stage_items;
  auto* ring = reinterpret_cast<number*>(dynamic_shared());

  const tile_place tile = order[static_cast<int>(blockIdx.x)];
  const item_place corner = Shape::warp_corner(tile);
  const int warp_row = corner.row - tile.row;
  const int warp_column = corner.column - tile.column;
  const unsigned lane_row = threadIdx.x % warp_width / 8 * 4;
  const unsigned lane_column = threadIdx.x % 8 * 4;

  a_copier a(job.a, tile, tile.row, job.output.m);
  b_copier b(job.b, tile, tile.column, job.output.n);
  four a_items[2][Shape::down];
  four b_items[2][Shape::across];
  number sums[Shape::down * Shape::across][4][4] = {};

  const auto copy = [&](int stage, int part, bool wanted) {
    a.copy(ring + (stage * stage_items), part, wanted);
    b.copy(ring + (stage * stage_items) + a_copier::stage_items, part, wanted);
  };
  // Past the end of k the products are -0, which changes no sum, not even a zero's sign.
  const auto copy_last = [&](int stage) {
    const int depth = Shape::last_depth(tile);
    a.copy_last(ring + (stage * stage_items), depth, -number{0});
    b.copy_last(ring + (stage * stage_items) + a_copier::stage_items, depth, 0);
  };
  const auto load = [&](int set, int stage, int k) {
    const number* from_a =
        ring + (stage * stage_items) + (k * a_copier::pitch) + warp_row + lane_row;
    const number* from_b = ring + (stage * stage_items) + a_copier::stage_items +
                           (k * b_copier::pitch) + warp_column + lane_column;
#pragma unroll
    for (int i = 0; i < Shape::down; ++i)
      a_items[set][i] = *reinterpret_cast<const four*>(from_a + (i * subtile_rows));
#pragma unroll
    for (int j = 0; j < Shape::across; ++j)
      b_items[set][j] = *reinterpret_cast<const four*>(from_b + (j * subtile_columns));
  };
  const auto multiply = [&](int set) {
    constexpr int width = 4 * Shape::across;
#pragma unroll
    for (int i = 0; i < 4 * Shape::down; ++i) {
#pragma unroll
      for (int step = 0; step < width; ++step) {
        // Serpentine order, so that each instruction shares an operand with the previous one.
        const int j = i % 2 == 0 ? step : width - 1 - step;
        number& sum = sums[(i / 4 * Shape::across) + (j / 4)][i % 4][j % 4];
        sum = fma(a_items[set][i / 4].items[i % 4], b_items[set][j / 4].items[j % 4], sum);
      }
    }
  };
  wait_for_prior_grid();
  constexpr int own_sums = Shape::down * Shape::across * 16;
  chain_totals<number, own_sums, Shape::depth> totals(
      ring + ring_items<Shape> + (block_warp() * warp_width * own_sums),
      job.order.slab_depth < job.k);
  staged_loop<Shape::stages, Shape::depth, a_copier::parts>(
      Shape::stages, divide_up<std::uint64_t>(tile.depth, Shape::depth), copy, copy_last, load,
      multiply, [&] {
        if constexpr (InSlabs) totals.end_chunk(sums[0][0]);
      });
  if constexpr (InSlabs) totals.finish(sums[0][0]);

  number* subtile = ring + (block_warp() * subtile_items);
#pragma unroll 1
  for (int index = 0; index < Shape::down * Shape::across; ++index) {
#pragma unroll
    for (int i = 0; i < Shape::down * Shape::across; ++i) {
      if (i != index) continue;
#pragma unroll
      for (int row = 0; row < 4; ++row) {
        // Scalar stores, which leave the compiler free to put each sum in the better register bank.
        volatile number* to = subtile + subtile_index(lane_row + row, lane_column);
#pragma unroll
        for (int column = 0; column < 4; ++column) to[column] = sums[i][row][column];
      }
    }
    store_subtile<number, Narrow...>(job.output, Shape::subtile_at(corner, index), tile.row_end,
                                     subtile);
  }
}

template <class Shape, bool InSlabs, class... Narrow>
void launch_fma(const context& ctx, const gemm_job& job) {
  const auto kernel = fma_kernel<Shape, InSlabs, Narrow...>;
  const bool has_slabs = smaller(job.k, job.piece_depth) > job.order.slab_depth;
  const std::size_t bytes = sizeof(typename Shape::number) *
                            (ring_items<Shape> + (has_slabs ? Shape::rows * Shape::columns : 0));
  const tile_order order(job, Shape::rows, Shape::columns);
  allow_shared_bytes(kernel, ctx.device(), bytes);
  launch("gemm", kernel,
         {.blocks = order.count(),
          .threads = Shape::threads,
          .shared_bytes = bytes,
          .dependent = true},
         ctx.stream(), job, order);
}

}  // namespace warpwright::detail::gemm::gpu

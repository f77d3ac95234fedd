#include "core/ptx/mma.cuh"

#include "gemm/cuda/sm80/fma_stages.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

using large = fma_shape<double, block_shape<f64_tiles[0], block_work{4, 1, 16, 3}>>;
using small = fma_shape<double, block_shape<f64_tiles[1], block_work{1, 1, 16, 4}>>;

/// Runs the same chains as `fma_kernel`, with the same bits, because Hopper's tensor cores compute
/// an f64 `mma` as four fused multiply-adds in order of k.
template <class Shape>
__global__ void __launch_bounds__(Shape::threads, Shape::resident)
    f64_mma_kernel(const __grid_constant__ gemm_job job, const __grid_constant__ tile_order order) {
  using a_copier = fma_copier<Shape, Shape::rows>;
  using b_copier = fma_copier<Shape, Shape::columns>;
  constexpr int stage_items = a_copier::stage_items + b_copier::stage_items;
  constexpr int step_depth = 4;
  constexpr int eighths = Shape::across * subtile_columns / 8;
  auto* ring = reinterpret_cast<double*>(dynamic_shared());

  const tile_place tile = order[static_cast<int>(blockIdx.x)];
  const item_place corner = Shape::warp_corner(tile);
  const auto lane_line = static_cast<int>(threadIdx.x % warp_width / step_depth);
  const auto lane_k = static_cast<int>(threadIdx.x % step_depth);
  const double* own_a = ring + (lane_k * a_copier::pitch) + (corner.row - tile.row) + lane_line;
  const double* own_b = ring + a_copier::stage_items + (lane_k * b_copier::pitch) +
                        (corner.column - tile.column) + lane_line;

  a_copier a(job.a, tile, tile.row, job.output.m);
  b_copier b(job.b, tile, tile.column, job.output.n);
  double a_items[2][Shape::down][2];
  double b_items[2][eighths];
  double sums[Shape::down * eighths][4] = {};

  const auto copy = [&](int stage, int part, bool wanted) {
    a.copy(ring + (stage * stage_items), part, wanted);
    b.copy(ring + (stage * stage_items) + a_copier::stage_items, part, wanted);
  };
  const auto copy_last = [&](int stage) {
    const int depth = Shape::last_depth(tile);
    a.copy_last(ring + (stage * stage_items), depth, -0.0);
    b.copy_last(ring + (stage * stage_items) + a_copier::stage_items, depth, 0);
  };
  const auto load = [&](int set, int stage, int step) {
    const double* from_a = own_a + (stage * stage_items) + (step * step_depth * a_copier::pitch);
    const double* from_b = own_b + (stage * stage_items) + (step * step_depth * b_copier::pitch);
#pragma unroll
    for (int i = 0; i < 2 * Shape::down; ++i) a_items[set][i / 2][i % 2] = from_a[8 * i];
#pragma unroll
    for (int j = 0; j < eighths; ++j) b_items[set][j] = from_b[8 * j];
  };
  const auto multiply = [&](int set) {
#pragma unroll
    for (int i = 0; i < Shape::down * eighths; ++i)
      mma_16x8x4(sums[i], a_items[set][i / eighths], b_items[set][i % eighths]);
  };
  slab_totals<Shape> totals(ring, job);
  wait_for_prior_grid();
  staged_loop<Shape::stages, Shape::depth / step_depth, a_copier::parts>(
      Shape::stages, divide_up<std::uint64_t>(tile.depth, Shape::depth), copy, copy_last, load,
      multiply, [&] { totals.end_chunk(sums[0]); });
  totals.finish(sums[0]);

  double* subtile = ring + (block_warp() * subtile_items);
#pragma unroll 1
  for (int index = 0; index < Shape::down * Shape::across; ++index) {
#pragma unroll
    for (int i = 0; i < Shape::down * Shape::across; ++i) {
      if (i == index) stage_fragments(subtile, sums[4 * i]);
    }
    store_subtile<double>(job.output, Shape::subtile_at(corner, index), tile.row_end, subtile);
  }
}

}  // namespace

void multiply_by_f64_mma(const context& ctx, const gemm_job& job, const gemm_tile& tile) {
  if (tile.rows == large::rows) return launch_chains<large>(f64_mma_kernel<large>, ctx, job);
  launch_chains<small>(f64_mma_kernel<small>, ctx, job);
}

}  // namespace warpwright::detail::gemm::gpu

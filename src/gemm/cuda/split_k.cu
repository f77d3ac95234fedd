#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/ptx/memory.cuh>

#include "gemm/cuda/epilogue.cuh"
#include "gemm/cuda/scheduler.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

/// A block takes a subtile, and each thread one item of it through all the split-K parts.
__global__ void __launch_bounds__(subtile_items)
    reduce_split_k_kernel(const __grid_constant__ destination sums, int k_parts,
                          const __grid_constant__ job_output output,
                          const __grid_constant__ tile_order order) {
  __shared__ float subtile[subtile_items];
  const tile_place tile = order[static_cast<int>(blockIdx.x)];
  const int row = block_warp();
  const int column = lane_index();
  wait_for_prior_grid();

  float total = 0;
  if (tile.row + row < output.m && tile.column + column < output.n) {
    const float* item = static_cast<const float*>(sums.data) +
                        (tile.batch * sums.batch_stride * k_parts) +
                        ((tile.row + row) * sums.row_stride) + tile.column + column;
    constexpr int loads_in_flight = 32;
    for (int first = 0; first < k_parts; first += loads_in_flight) {
      float loaded[loads_in_flight];
#pragma unroll
      for (int i = 0; i < loads_in_flight; ++i, item += sums.batch_stride)
        loaded[i] = first + i < k_parts ? *item : 0;
#pragma unroll
      for (const float sum : loaded) total += sum;
    }
  }
  subtile[subtile_index(row, column)] = total;
  __syncthreads();  // The first warp reads every row.
  if (row == 0)
    store_subtile<float, float16, bfloat16>(output, {tile.batch, tile.row, tile.column}, subtile);
}

}  // namespace

void reduce_split_k(const context& ctx, const destination& sums, int batches, int k_parts,
                    const job_output& output) {
  const tile_order order({.a = {},
                          .b = {},
                          .batches = batches,
                          .k = 0,
                          .k_parts = 1,
                          .split_k_depth = 0,
                          .output = output,
                          .mirrored = false},
                         subtile_rows, subtile_columns);
  launch("gemm", reduce_split_k_kernel,
         {.blocks = order.count(), .threads = subtile_items, .dependent = true}, ctx.stream(), sums,
         k_parts, output, order);
}

}  // namespace warpwright::detail::gemm::gpu

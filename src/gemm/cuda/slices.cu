#include <warpwright/cuda/arch/memory.cuh>
#include <warpwright/cuda/runtime.cuh>

#include "gemm/cuda/patch.cuh"
#include "gemm/cuda/tile_order.cuh"

namespace warpwright::detail::gpu {
namespace {

/// A block takes a patch, and each thread one item of it through all the slices.
__global__ void __launch_bounds__(patch_items)
    add_slices_kernel(const __grid_constant__ destination sums, int slices,
                      const __grid_constant__ job_output output,
                      const __grid_constant__ tile_order order) {
  __shared__ float patch[patch_items];
  const tile_place tile = order[static_cast<int>(blockIdx.x)];
  const int row = block_warp();
  const int column = lane_index();
  join_chain();

  float total = 0;
  if (tile.row + row < output.m && tile.column + column < output.n) {
    const float* item = static_cast<const float*>(sums.data) +
                        (tile.batch * sums.batch_stride * slices) +
                        ((tile.row + row) * sums.row_stride) + tile.column + column;
    constexpr int loads_in_flight = 32;
    for (int first = 0; first < slices; first += loads_in_flight) {
      float loaded[loads_in_flight];
#pragma unroll
      for (int i = 0; i < loads_in_flight; ++i, item += sums.batch_stride)
        loaded[i] = first + i < slices ? *item : 0;
#pragma unroll
      for (const float sum : loaded) total += sum;
    }
  }
  patch[patch_index(row, column)] = total;
  __syncthreads();  // The first warp reads every row.
  if (row == 0)
    store_patch<float, float16, bfloat16>(output, {tile.batch, tile.row, tile.column}, patch);
}

}  // namespace

void add_slices(const context& ctx, const destination& sums, int batches, int slices,
                const job_output& output) {
  const tile_order order({.a = {},
                          .b = {},
                          .batches = batches,
                          .k = 0,
                          .slices = 1,
                          .slice_depth = 0,
                          .output = output,
                          .mirrored = false},
                         patch_rows, patch_columns);
  launch("gemm", add_slices_kernel,
         {.blocks = order.count(), .threads = patch_items, .chained = true}, ctx.stream(), sums,
         slices, output, order);
}

}  // namespace warpwright::detail::gpu

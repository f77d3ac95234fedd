#include "gemm/cuda/sm80/fma_kernel.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

// The widest shapes take k eight at a time: a longer loop outgrows the instruction cache.
using f32_large = fma_shape<float, block_shape<f32_tiles[0], block_work{4, 2, 8, 4}>>;
using f32_medium = fma_shape<float, block_shape<f32_tiles[1], block_work{2, 2, 16, 3}>>;
using f32_small = fma_shape<float, block_shape<f32_tiles[2], block_work{1, 1, 16, 6}>>;
using f64_large = fma_shape<double, block_shape<f64_tiles[0], block_work{2, 2, 8, 4}>>;
using f64_small = fma_shape<double, block_shape<f64_tiles[1], block_work{1, 1, 8, 6}>>;

}  // namespace

void multiply_by_fma(const context& ctx, const gemm_job& job, const gemm_tile& wanted) {
  const int multiprocessors = device_attribute(ctx.device(), cudaDevAttrMultiProcessorCount);
  const gemm_table& table = tables_of(ctx).gemm;
  const dtype output = job.output.c.type;
  if (output == dtype::f64) {
    return choose_block_tile(job, f64_tiles, {100, table.f64_small_speed}, multiprocessors,
                             wanted) == 0
               ? launch_fma<f64_large>(ctx, job)
               : launch_fma<f64_small>(ctx, job);
  }
  // Products with a 16-bit output are rare here, so they all use the medium shape.
  switch (output == dtype::f32
              ? choose_block_tile(job, f32_tiles,
                                  {100, table.f32_medium_speed, table.f32_small_speed},
                                  multiprocessors, wanted)
              : 1) {
    case 0: return launch_fma<f32_large>(ctx, job);
    case 1: return launch_fma<f32_medium, float16, bfloat16>(ctx, job);
    default: return launch_fma<f32_small>(ctx, job);
  }
}

}  // namespace warpwright::detail::gemm::gpu

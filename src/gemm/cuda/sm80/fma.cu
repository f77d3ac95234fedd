#include "gemm/cuda/sm80/fma_kernel.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

// A loop over more of k than these take would outgrow the instruction cache.
using f32_large = fma_shape<float, block_shape<f32_tiles[0], block_work{4, 2, 16, 3}>>;
using f32_medium = fma_shape<float, block_shape<f32_tiles[1], block_work{2, 2, 16, 3}>>;
using f32_small = fma_shape<float, block_shape<f32_tiles[2], block_work{1, 1, 16, 6}>>;
using f32_tall = fma_shape<float, block_shape<f32_tiles[3], block_work{2, 2, 16, 3}>>;
using f64_large = fma_shape<double, block_shape<f64_tiles[0], block_work{2, 2, 8, 4}>>;
using f64_small = fma_shape<double, block_shape<f64_tiles[1], block_work{1, 1, 8, 6}>>;

}  // namespace

void multiply_by_fma(const context& ctx, const gemm_job& job, const gemm_tile& tile) {
  if (job.output.c.type == dtype::f64)
    return (tile.rows == f64_large::rows ? launch_fma<f64_large, true>
                                         : launch_fma<f64_small, true>)(ctx, job);
  if (tile.columns == f32_large::columns) return launch_fma<f32_large, false>(ctx, job);
  if (tile.rows == f32_tall::rows) return launch_fma<f32_tall, true>(ctx, job);
  if (tile.rows == f32_small::rows) return launch_fma<f32_small, true>(ctx, job);
  launch_fma<f32_medium, true, float16, bfloat16>(ctx, job);
}

}  // namespace warpwright::detail::gemm::gpu

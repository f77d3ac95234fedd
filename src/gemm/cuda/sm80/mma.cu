#include "gemm/cuda/sm80/mma_kernel.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

using large = block_shape<mma_tiles[0], block_work{4, 2, 64, 3}>;
using small = block_shape<mma_tiles[1], block_work{2, 1, 64, 3}>;

template <class Item>
void multiply(const context& ctx, const gemm_job& job, const gemm_tile& tile) {
  (tile.rows == large::rows ? launch_mma<large, Item> : launch_mma<small, Item>)(ctx, job);
}

}  // namespace

void multiply_by_mma(const context& ctx, const gemm_job& job, const gemm_tile& tile) {
  job.a.type == dtype::f16 ? multiply<float16>(ctx, job, tile) : multiply<bfloat16>(ctx, job, tile);
}

}  // namespace warpwright::detail::gemm::gpu

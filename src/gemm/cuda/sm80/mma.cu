#include "gemm/cuda/sm80/mma_kernel.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

using large = block_shape<mma_tiles[0], block_work{4, 2, 64, 3}>;
using small = block_shape<mma_tiles[1], block_work{2, 1, 64, 3}>;

template <class Item>
void multiply(const context& ctx, const gemm_job& job, const gemm_tile& wanted) {
  const int multiprocessors = device_attribute(ctx.device(), cudaDevAttrMultiProcessorCount);
  if (choose_block_tile(job, mma_tiles, {100, tables_of(ctx).gemm.mma_small_speed}, multiprocessors,
                        wanted) == 0)
    return launch_mma<large, Item>(ctx, job);
  launch_mma<small, Item>(ctx, job);
}

}  // namespace

void multiply_by_mma(const context& ctx, const gemm_job& job, const gemm_tile& wanted) {
  job.a.type == dtype::f16 ? multiply<float16>(ctx, job, wanted)
                           : multiply<bfloat16>(ctx, job, wanted);
}

}  // namespace warpwright::detail::gemm::gpu

#include <warpwright/cuda/block/reduce.cuh>
#include <warpwright/detail/core/trace.hpp>

#include "reduce/tensor_core/cuda/passes.cuh"

namespace warpwright::detail::tensor_core::gpu {
namespace {

/// Warps sum slices. If the slices are pieces of rows, a block then adds up the pieces of each row.
template <bool Bfloat>
__global__ void __launch_bounds__(max_tensor_core_threads, 2)
    tensor_sum_kernel(const __grid_constant__ slice_plan plan, passes which, float* piece_sums,
                      float* sums) {
  __shared__ block_storage<float, max_tensor_core_threads> storage;
  if (which.first || !which.second) sum_slices<Bfloat>(plan, which.first ? piece_sums : sums);
  which.between();
  if (!which.second) return;
  const auto pieces = static_cast<int>(plan.pieces.value);
  for (std::int64_t row = blockIdx.x; row < plan.rows.count; row += gridDim.x) {
    const float share = strided_sum(piece_sums + (row * pieces), threadIdx.x, pieces, blockDim.x);
    const float sum = block_reduce(share, add_floats{}, storage);
    if (threadIdx.x == 0) sums[row] = sum;
    __syncthreads();  // The storage has been read.
  }
}

}  // namespace

void sum_on_tensor_cores(const tensor_core_call& call, float* sums) {
  trace_route(call.ctx, call.name, {name(call.how)});
  const auto kernel = call.type == dtype::bf16 ? tensor_sum_kernel<true> : tensor_sum_kernel<false>;
  pass_launch(call, kernel).run(call.rows.count, sums);
}

}  // namespace warpwright::detail::tensor_core::gpu

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/ptx/memory.cuh>

#include "gemm/cuda/epilogue.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

/// Warps in a block. Each multiprocessor runs one block, and neighbouring entries of the marked
/// list go to different blocks.
constexpr int warps = 8;
/// The depth of one step, in which each lane fetches one item from each row of A.
constexpr int depth = warp_width;

__device__ void add_products(float (&sums)[subtile_rows],
                             const aligned_run<float, depth> (&a_rows)[subtile_rows],
                             const float (&b_rows)[depth][subtile_columns]) {
#pragma unroll 2
  for (int k = 0; k < depth; k += 4) {
#pragma unroll
    for (int i = 0; i < subtile_rows; ++i) {
      const auto four = *reinterpret_cast<const aligned_run<float, 4>*>(a_rows[i].items + k);
#pragma unroll
      for (int j = 0; j < 4; ++j)
        sums[i] = fmaf(four.items[j], b_rows[k + j][threadIdx.x % warp_width], sums[i]);
    }
  }
}

/// A warp runs the plain chain of fused multiply-adds for a marked subtile, a column in each lane,
/// and writes the marked items. Few subtiles are marked as a rule, so the kernel is built for low
/// latency: each step's loads are issued before the previous step's arithmetic.
__global__ void __launch_bounds__(warps* warp_width, 1)
    redo_kernel(const __grid_constant__ gemm_job job) {
  __shared__ aligned_run<float, depth> all_a_rows[warps][subtile_rows];
  __shared__ float all_b_rows[warps][depth][subtile_columns];
  const int warp = block_warp();
  auto& a_rows = all_a_rows[warp];
  auto& b_rows = all_b_rows[warp];
  const job_output& output = job.output;
  const int lane = lane_index();
  wait_for_prior_grid();

  const std::uint32_t count = *output.split.marked_count;
  for (std::uint32_t index = (warp * gridDim.x) + blockIdx.x; index < count;
       index += warps * gridDim.x) {
    const subtile_place place = output.split.marked[index].place;
    const unsigned marks = output.split.marked[index].marks[lane];
    const unsigned marked_rows = __reduce_or_sync(all_lanes, marks);
    const auto* a = static_cast<const float*>(job.a.data) + (place.batch * job.a.batch_stride) +
                    (place.row * job.a.line_stride) + (lane * job.a.k_stride);
    const auto* b = static_cast<const float*>(job.b.data) + (place.batch * job.b.batch_stride) +
                    ((place.column + lane) * job.b.line_stride);
    float a_items[subtile_rows];
    float b_items[depth];
    // Past the end of k the products are -0, which changes no sum.
    const auto fetch = [&](std::int64_t unfetched) {
      const auto left = static_cast<int>(smaller<std::int64_t>(unfetched, depth));
      const unsigned rows = lane < left ? marked_rows : 0;
      const int b_left = marks != 0 ? left : 0;
      const float* from = a;
#pragma unroll
      for (int i = 0; i < subtile_rows; ++i, from += job.a.line_stride)
        a_items[i] = (rows >> i & 1) != 0 ? __ldg(from) : -0.0F;
#pragma unroll
      for (int k = 0; k < depth; ++k, b += job.b.k_stride) b_items[k] = k < b_left ? __ldg(b) : 0;
      a += depth * job.a.k_stride;
    };

    float sums[subtile_rows] = {};
    fetch(job.k);
    for (std::int64_t left = job.k; left > 0; left -= depth) {
      __syncwarp();  // All lanes have read the previous step's rows.
#pragma unroll
      for (int i = 0; i < subtile_rows; ++i) a_rows[i].items[lane] = a_items[i];
#pragma unroll
      for (int k = 0; k < depth; ++k) b_rows[k][lane] = b_items[k];
      __syncwarp();  // All lanes have written this step's rows.
      fetch(left - depth);
      add_products(sums, a_rows, b_rows);
    }
    write_column(output.c, item_at<float>(output.c, place, 0, lane), sums, marks);
  }
}

}  // namespace

void redo_marked(const context& ctx, const gemm_job& job) {
  const int blocks = device_attribute(ctx.device(), cudaDevAttrMultiProcessorCount);
  launch("gemm", redo_kernel, {.blocks = blocks, .threads = warps * warp_width, .dependent = true},
         ctx.stream(), job);
}

}  // namespace warpwright::detail::gemm::gpu

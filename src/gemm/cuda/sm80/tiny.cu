#include <type_traits>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/ptx/memory.cuh>
#include "core/ptx/mma.cuh"

#include "gemm/cuda/epilogue.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

constexpr int steps = k_block / 16;

/// Loads this lane's part of one line for one `mma`: two items of k from `first`, and two from
/// `first + 8`.
__device__ void load_line(const std::uint16_t* line, std::int64_t k_stride, int first, int depth,
                          std::uint32_t& early, std::uint32_t& late) {
  const auto item = [&](int k) -> std::uint32_t {
    return k < depth ? __ldg(line + (k * k_stride)) : 0;
  };
  early = item(first) | (item(first + 1) << 16);
  late = item(first + 8) | (item(first + 9) << 16);
}

/// A warp takes 16 x 8 of C, with one block of k at most, straight from operands of any strides.
/// The time is that of the launch and of one trip to memory.
template <class Input, class Output>
__global__ void __launch_bounds__(warp_width) tiny_kernel(const __grid_constant__ gemm_job job) {
  const job_output& output = job.output;
  const auto batch = static_cast<int>(blockIdx.x);
  const auto row = static_cast<int>((blockIdx.y * 16) + (threadIdx.x / 4));
  const auto first_column = static_cast<int>(blockIdx.z * 8);
  const auto pair = static_cast<int>(threadIdx.x % 4 * 2);
  const auto depth = static_cast<int>(job.k);
  // Lines past the end repeat the last one, and their sums are dropped.
  const auto line_of = [&](const gemm_operand& source, int line, int lines) {
    return static_cast<const std::uint16_t*>(source.data) + (batch * source.batch_stride) +
           (smaller(line, lines - 1) * source.line_stride);
  };
  const std::uint16_t* upper = line_of(job.a, row, output.m);
  const std::uint16_t* lower = line_of(job.a, row + 8, output.m);
  const std::uint16_t* column =
      line_of(job.b, first_column + static_cast<int>(threadIdx.x / 4), output.n);
  wait_for_prior_grid();

  std::uint32_t a[steps][4] = {};
  std::uint32_t b[steps][2] = {};
  const auto load = [&](int step) {
    load_line(upper, job.a.k_stride, (16 * step) + pair, depth, a[step][0], a[step][2]);
    load_line(lower, job.a.k_stride, (16 * step) + pair, depth, a[step][1], a[step][3]);
    load_line(column, job.b.k_stride, (16 * step) + pair, depth, b[step][0], b[step][1]);
  };
  float sums[4] = {};
  const auto multiply = [&]<int Count>(std::integral_constant<int, Count>) {
#pragma unroll
    for (int step = 0; step < Count; ++step) load(step);
#pragma unroll
    for (int step = 0; step < Count; ++step)
      mma_16x8x16<std::is_same_v<Input, bfloat16>>(sums, a[step], b[step]);
  };
  if (depth <= 16) {
    multiply(std::integral_constant<int, 1>{});
  } else if (depth <= 32) {
    multiply(std::integral_constant<int, 2>{});
  } else {
    multiply(std::integral_constant<int, steps>{});
  }

  const epilogue<float> last_step(output.c);
  auto* corner = item_at<Output>(output.c, {batch, row, first_column}, 0, pair);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (row + (i / 2 * 8) >= output.m || first_column + pair + (i % 2) >= output.n) continue;
    Output& item = corner[(i / 2 * 8 * output.c.row_stride) + (i % 2 * output.c.column_stride)];
    last_step.write(sums + i, &item, 1, 0);
  }
}

template <class Input>
auto kernel_for(dtype output) {
  return output == dtype::f32 ? tiny_kernel<Input, float> : tiny_kernel<Input, Input>;
}

}  // namespace

void multiply_tiny(const context& ctx, const gemm_job& job) {
  const dtype output = job.output.c.type;
  launch("gemm",
         job.a.type == dtype::f16 ? kernel_for<float16>(output) : kernel_for<bfloat16>(output),
         {.blocks = job.batches,
          .threads = warp_width,
          .dependent = true,
          .blocks_y = divide_up(job.output.m, 16),
          .blocks_z = divide_up(job.output.n, 8)},
         ctx.stream(), job);
}

}  // namespace warpwright::detail::gemm::gpu

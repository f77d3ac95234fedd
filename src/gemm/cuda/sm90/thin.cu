// `bf16x6` for a C of at most 8 columns. Splitting A takes most of the instructions that memory
// leaves time for, so A goes from global memory to the tensor cores through registers alone.

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/ptx/memory.cuh>
#include "core/ptx/load.cuh"

#include "gemm/cuda/epilogue.cuh"
#include "gemm/cuda/split.cuh"
#include "gemm/cuda/tuning.hpp"

namespace warpwright::detail::gemm::gpu {
namespace {

constexpr int threads = thin_tile.rows / subtile_rows * warp_width;
constexpr int slab_depth = hopper_order(method::bf16x6).slab_depth;
constexpr int steps = k_block / 16;
/// A column of B's slab in three parts, and padding that puts four columns in different banks.
constexpr int column_vectors = (slab_depth * 6 / vector_bytes) + 2;

/// How a lane can load its two rows by four items of k.
enum class loads : std::uint8_t { along_k, across_rows, singly };

/// Hopper adds the 16 products of one instruction at once, so a lane may take whichever four items
/// of k suit its loads, as long as it takes the same of B.
template <loads Loads>
__device__ __forceinline__ void load_step(float (&items)[2][4], const float* const (&rows)[2],
                                          int k, int k_stride, int depth) {
  if constexpr (Loads == loads::along_k) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const uint4 four = load_streaming(reinterpret_cast<const uint4*>(rows[i] + k));
      memcpy(items[i], &four, sizeof(four));
    }
  } else if constexpr (Loads == loads::across_rows) {
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const float2 two =
          __ldg(reinterpret_cast<const float2*>(rows[0] + (std::int64_t{k_stride} * (k + j))));
      items[0][j] = two.x;
      items[1][j] = two.y;
    }
  } else {
#pragma unroll
    for (int i = 0; i < 8; ++i)
      items[i % 2][i / 2] = load_or(k + (i / 2) < depth, rows[i % 2], k_stride, k + (i / 2), 0.0F);
  }
}

/// The products of `split_method`, in its order, for one slab of 16 rows. `rows`, `column` and
/// `depth` start from this lane's first item of k. `split_b` runs while the first loads are in
/// flight.
template <loads Loads, bool Mirrored, class SplitB>
__device__ __forceinline__ void sum_slab(float (&sums)[4], const float* const (&first_rows)[2],
                                         int k_stride, const uint2* column, int depth, int blocks,
                                         std::uint32_t& peak, SplitB split_b) {
  const float* rows[2] = {first_rows[0], first_rows[1]};
  float small[4] = {};
  float items[steps][2][4] = {};
  // Each turn ends by loading the next block of k, so that all its loads go out before one is used.
#pragma unroll 1
  for (int block = 0;; ++block) {
    if (block > 0) {
      float large[4] = {};
#pragma unroll
      for (int step = 0; step < steps; ++step) {
        std::uint32_t a[3][4];
        std::uint32_t b[3][2];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const float* two = items[step][i % 2] + (i & 2);
          std::uint32_t parts[3];
          split_in_three(two[0], two[1], parts, peak);
#pragma unroll
          for (int part = 0; part < 3; ++part) a[part][i] = parts[part];
        }
#pragma unroll
        for (int part = 0; part < 3; ++part) {
          const uint2 pair = column[4 * ((3 * step) + part)];
          b[part][0] = pair.x;
          b[part][1] = pair.y;
        }
        for_small_products<Mirrored>(
            [&](bf16_part of_a, bf16_part of_b) { mma_16x8x16<true>(small, a[of_a], b[of_b]); });
        mma_16x8x16<true>(large, a[high_part], b[high_part]);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i] += large[i];
      column += 4 * 3 * steps;
    }
    if (block == blocks) break;
#pragma unroll
    for (int step = 0; step < steps; ++step)
      load_step<Loads>(items[step], rows, 16 * step, k_stride, depth - (block * k_block));
    rows[0] += k_block * k_stride;
    rows[1] += k_block * k_stride;
    if (block == 0) split_b();
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) sums[i] = joined_sum<method::bf16x6>(sums[i], small[i]);
}

/// A block splits one slab of B into shared memory, and each warp multiplies 16 rows of A by it.
/// Each slab is a piece of split-K.
template <loads Loads, bool Mirrored>
__global__ void __launch_bounds__(threads, thin_tile.resident)
    thin_kernel(const __grid_constant__ tile_order order, const __grid_constant__ gemm_job job) {
  __shared__ uint4 columns[thin_tile.columns][column_vectors];
  const tile_place tile = order[static_cast<int>(blockIdx.x)];
  const job_output& output = job.output;
  const int warp = block_warp();
  const int lane = lane_index();
  const auto depth = static_cast<int>(tile.depth);
  // A lane has two neighbouring rows. Lines past the end repeat the last, and their sums are
  // dropped.
  const int first_row = tile.row + (warp * subtile_rows);
  const int row = first_row + (lane / 4 * 2);
  const auto line_of = [&](const gemm_operand& source, int line, int lines) {
    return matrix_at<float>(source, tile) + (smaller(line, lines - 1) * source.line_stride) +
           (tile.first_k * source.k_stride);
  };
  const float* const rows[2] = {line_of(job.a, row, output.m), line_of(job.a, row + 1, output.m)};
  const auto k_stride = static_cast<int>(job.a.k_stride);
  wait_for_prior_grid();

  std::uint32_t peak = 0;
  bool b_is_large = false;
  const auto split_b = [&] {
#pragma unroll 1
    for (int line = warp; line < output.n; line += threads / warp_width) {
      const auto stride = static_cast<int>(job.b.k_stride);
      const float* from = line_of(job.b, line, output.n) + (8 * lane * stride);
      float run[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) run[i] = load_or(i < depth - (8 * lane), from, stride, i, 0.0F);
      store_in_three(run, columns[line] + (lane / 2 * 6) + (lane % 2), peak);
    }
    // Every warp reads every column.
    b_is_large = __syncthreads_or(static_cast<int>(may_overflow(peak))) != 0;
  };

  const int own_k = lane % 4 * 4;
  const float* const own_rows[2] = {rows[0] + (own_k * k_stride), rows[1] + (own_k * k_stride)};
  const uint2* column =
      reinterpret_cast<const uint2*>(columns[smaller(lane / 4, output.n - 1)]) + (lane % 4);
  const int blocks = divide_up(depth, k_block);
  float sums[4] = {};
  if (Loads != loads::singly && depth % k_block == 0 && tile.row + thin_tile.rows <= output.m) {
    sum_slab<Loads, Mirrored>(sums, own_rows, k_stride, column, depth - own_k, blocks, peak,
                              split_b);
  } else {
    sum_slab<loads::singly, Mirrored>(sums, own_rows, k_stride, column, depth - own_k, blocks, peak,
                                      split_b);
  }
  if (b_is_large || __any_sync(all_lanes, static_cast<int>(may_overflow(peak))) != 0) [[unlikely]]
    redo_in_f64(sums, rows, {line_of(job.b, lane / 4, output.n)}, k_stride, job.b.k_stride, depth);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const item_place place{tile.outer, tile.layer, row + (i / 2), (lane % 4 * 2) + (i % 2)};
    if (place.row < output.m && place.column < output.n) *item_at<float>(output.c, place) = sums[i];
  }
}

template <bool Mirrored>
auto kernel_for(const gemm_job& job) {
  const major_order order = major_order_of(job.a, job.output.m, job.k);
  if (order == major_order::k_major) return thin_kernel<loads::along_k, Mirrored>;
  return order == major_order::mn_major ? thin_kernel<loads::across_rows, Mirrored>
                                        : thin_kernel<loads::singly, Mirrored>;
}

}  // namespace

void multiply_thin(const context& ctx, const gemm_job& given) {
  const gemm_job job = given.output.n > given.output.m ? transposed(given) : given;
  const tile_order order(job, thin_tile.rows, thin_tile.columns);
  launch("gemm", job.mirrored ? kernel_for<true>(job) : kernel_for<false>(job),
         {.blocks = order.count(), .threads = threads, .dependent = true}, ctx.stream(), order,
         job);
}

}  // namespace warpwright::detail::gemm::gpu

// `bf16x6` for a C of one item. A warp takes eight slabs as the rows of A and as the columns of B,
// so their sums lie on the diagonal of a tensor-core result. A block sums one part, which is a
// piece of split-K.

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/ptx/memory.cuh>
#include "core/ptx/load.cuh"

#include "gemm/cuda/epilogue.cuh"
#include "gemm/cuda/split.cuh"
#include "gemm/cuda/tuning.hpp"

namespace warpwright::detail::gemm::gpu {
namespace {

constexpr int slab_depth = hopper_order(method::bf16x6).slab_depth;
constexpr int slabs = hopper_order(method::bf16x6).part_depth / slab_depth;
constexpr int slab_lanes = 4;
constexpr int threads = slabs * slab_lanes;
constexpr int steps = k_block / 16;

/// One operand's slab.
struct slab_line {
  const float* first;
  int stride;
  int depth;

  /// This lane's items of one block of k.
  __device__ __forceinline__ void load(float (&items)[steps][4], int block,
                                       bool has_vectors) const {
    const int k = (block * k_block) + (lane_index() % slab_lanes * 4);
    const float* const from = first + (k * stride);
    if (has_vectors) {
#pragma unroll
      for (int step = 0; step < steps; ++step) {
        const uint4 four = load_streaming(reinterpret_cast<const uint4*>(from + (16 * step)));
        memcpy(items[step], &four, sizeof(four));
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < 4 * steps; ++i) {
      const int place = (i / 4 * 16) + (i % 4);
      items[i / 4][i % 4] = load_or(place < depth - k, from, stride, place, 0.0F);
    }
  }
};

template <bool Mirrored>
__global__ void __launch_bounds__(threads, 3)
    dot_kernel(const __grid_constant__ tile_order order, const __grid_constant__ gemm_job job) {
  __shared__ float slab_sums[slabs];
  const tile_place tile = order[static_cast<int>(blockIdx.x)];
  const auto slab = static_cast<int>(threadIdx.x / slab_lanes);
  const int depth = smaller(static_cast<int>(tile.depth) - (slab * slab_depth), slab_depth);
  const auto line_of = [&](const gemm_operand& source) {
    const std::int64_t first_k = tile.first_k + (depth > 0 ? slab * slab_depth : 0);
    return slab_line{matrix_at<float>(source, tile) + (first_k * source.k_stride),
                     static_cast<int>(source.k_stride), depth};
  };
  const auto has_vectors = [&](const slab_line& line) {
    return tile.depth == slabs * slab_depth && line.stride == 1 &&
           reinterpret_cast<std::uintptr_t>(line.first) % vector_bytes == 0;
  };
  const slab_line a = line_of(job.a);
  const slab_line b = line_of(job.b);
  wait_for_prior_grid();

  std::uint32_t peak = 0;
  float sums[4] = {};
  float small[4] = {};
#pragma unroll 1
  for (int block = 0; block < slab_depth / k_block; ++block) {
    float items[2][steps][4];
    a.load(items[0], block, has_vectors(a));
    b.load(items[1], block, has_vectors(b));
    float large[4] = {};
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      std::uint32_t rows[3][4] = {};  // The last eight rows stay zero.
      std::uint32_t columns[3][2];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float* two = items[i % 2][step] + (i & 2);
        std::uint32_t parts[3];
        split_in_three(two[0], two[1], parts, peak);
#pragma unroll
        for (int part = 0; part < 3; ++part)
          (i % 2 == 0 ? rows[part][i] : columns[part][i / 2]) = parts[part];
      }
      for_small_products<Mirrored>([&](bf16_part of_a, bf16_part of_b) {
        mma_16x8x16<true>(small, rows[of_a], columns[of_b]);
      });
      mma_16x8x16<true>(large, rows[high_part], columns[high_part]);
    }
#pragma unroll
    for (int i = 0; i < 2; ++i) sums[i] += large[i];
  }
#pragma unroll
  for (int i = 0; i < 2; ++i) sums[i] = joined_sum<method::bf16x6>(sums[i], small[i]);
  if (__any_sync(all_lanes, static_cast<int>(may_overflow(peak))) != 0) [[unlikely]]
    redo_in_f64(sums, {a.first, a.first}, {b.first}, a.stride, b.stride, depth);

  if (threadIdx.x % slab_lanes == slab % 8 / 2) {
    const float own = slab % 2 == 0 ? sums[0] : sums[1];
    slab_sums[slab] = depth > 0 ? own : -0.0F;  // Adding -0 changes no number, not even a zero.
  }
  __syncthreads();  // Every slab's sum is stored.
  if (threadIdx.x > 0) return;
  float total = -0.0F;
#pragma unroll
  for (const float sum : slab_sums) total += sum;
  *item_at<float>(job.output.c, {tile.outer, tile.layer, 0, 0}) = total;
}

}  // namespace

void multiply_vectors(const context& ctx, const gemm_job& job) {
  const tile_order order(job, 1, 1);
  launch("gemm", job.mirrored ? dot_kernel<true> : dot_kernel<false>,
         {.blocks = order.count(), .threads = threads, .dependent = true}, ctx.stream(), order,
         job);
}

}  // namespace warpwright::detail::gemm::gpu

#include "gemm/cuda/pack.hpp"

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/ptx/memory.cuh>

#include "gemm/cuda/short_divisor.hpp"
#include "gemm/cuda/split.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

/// A thread packs a run of this many items, which make one vector of each part.
constexpr int run_items = 8;
constexpr int threads = 256;
constexpr int runs_per_line = k_block / run_items;

/// One operand's tiles, numbered along its contiguous axis first.
struct pack_grid {
  pack_task task;
  bool along_k;
  short_divisor fast;
  short_divisor slow;
  short_divisor batches;
  int tiles;

  pack_grid(const pack_task& given, std::int64_t k)
      : task(given),
        along_k(runs_along_k(given.source)),
        batches(static_cast<int>(task.matrices.batches)) {
    const int down = divide_up(task.lines, pack_lines);
    const auto deep = static_cast<int>(divide_up<std::int64_t>(k, k_block));
    fast = short_divisor(along_k ? deep : down);
    slow = short_divisor(along_k ? down : deep);
    tiles = static_cast<int>(task.matrices.total() * down * deep);
  }
};

/// A thread's run of one line.
struct run_place {
  /// Counted through all of the operand's matrices.
  std::int64_t line;
  /// Likewise; see `peaks_in`.
  int tile;
  int block_of_k;
  int run;
  bool inside;
};

/// Reads the block's tile along memory, and calls `visit(task, place, items)` on runs along k.
/// Items outside the operand are zeros.
template <class Item, class Visit>
__device__ void for_each_run(const pack_grid& a, const pack_grid& b, std::int64_t k, Visit visit) {
  // The odd pitch lets a warp write along either axis without bank conflicts.
  __shared__ std::uint32_t tile[pack_lines][k_block + 1];
  using bits = unsigned_of_size<sizeof(Item)>;
  const bool is_b = static_cast<int>(blockIdx.x) >= a.tiles;
  const pack_grid& grid = is_b ? b : a;
  const gemm_operand& source = grid.task.source;
  int fast = static_cast<int>(blockIdx.x) - (is_b ? a.tiles : 0);
  int slow = grid.fast.take_from(fast);
  const int matrix = grid.slow.take_from(slow);
  int batch = matrix;
  const int outer = grid.batches.take_from(batch);
  const int line_tile = grid.along_k ? slow : fast;
  const std::int64_t first_line = std::int64_t{line_tile} * pack_lines;
  const std::int64_t block_of_k = grid.along_k ? fast : slow;
  const auto lines =
      static_cast<int>(smaller<std::int64_t>(pack_lines, grid.task.lines - first_line));
  const auto depth = static_cast<int>(smaller<std::int64_t>(k_block, k - (block_of_k * k_block)));

  static_assert(pack_lines == k_block);
  constexpr int rows_at_once = threads / k_block;
  const auto column = static_cast<int>(threadIdx.x % k_block);
  const auto row = static_cast<int>(threadIdx.x / k_block);
  const std::int64_t row_stride = grid.along_k ? source.line_stride : source.k_stride;
  const std::int64_t column_stride = grid.along_k ? source.k_stride : source.line_stride;
  const int rows_left =
      column < (grid.along_k ? depth : lines) ? (grid.along_k ? lines : depth) - row : 0;
  const bits* from = static_cast<const bits*>(source.data) + (outer * source.outer_stride) +
                     (batch * source.batch_stride) + (first_line * source.line_stride) +
                     (block_of_k * k_block * source.k_stride) + (row * row_stride) +
                     (column * column_stride);
  wait_for_prior_grid();
  std::uint32_t loaded[k_block / rows_at_once];
#pragma unroll
  for (int i = 0; i < k_block / rows_at_once; ++i, from += rows_at_once * row_stride)
    loaded[i] = i * rows_at_once < rows_left ? __ldg(from) : 0;
  std::uint32_t* to = grid.along_k ? &tile[row][column] : &tile[column][row];
#pragma unroll
  for (int i = 0; i < k_block / rows_at_once;
       ++i, to += rows_at_once * (grid.along_k ? k_block + 1 : 1))
    *to = loaded[i];
  __syncthreads();  // Other threads read what this one wrote.

  const auto run = static_cast<int>(threadIdx.x % runs_per_line);
#pragma unroll
  for (int pass = 0; pass < pack_lines * runs_per_line / threads; ++pass) {
    const auto line = static_cast<int>(((pass * threads) + threadIdx.x) / runs_per_line);
    Item items[run_items];
#pragma unroll
    for (int i = 0; i < run_items; ++i)
      items[i] = bit_cast<Item>(static_cast<bits>(tile[line][(run * run_items) + i]));
    visit(grid.task,
          run_place{(std::int64_t{matrix} * grid.task.lines) + first_line + line,
                    (matrix * grid.fast.value * grid.slow.value) +
                        (line_tile * (grid.along_k ? grid.fast : grid.slow).value) +
                        static_cast<int>(block_of_k),
                    static_cast<int>(block_of_k), run, line < lines},
          items);
  }
}

__global__ void __launch_bounds__(threads)
    peak_kernel(const __grid_constant__ pack_grid a, const __grid_constant__ pack_grid b,
                std::int64_t k) {
  for_each_run<float>(
      a, b, k, [](const pack_task& task, const run_place& place, const float (&items)[run_items]) {
        float peak = 0;
#pragma unroll
        for (const float item : items) peak = isfinite(item) ? fmaxf(peak, fabsf(item)) : peak;
#pragma unroll
        for (int gap = 1; gap < runs_per_line; gap *= 2)
          peak = fmaxf(peak, __shfl_xor_sync(all_lanes, peak, gap));
        if (place.inside && place.run == 0)
          atomicMax(task.peaks + place.line, __float_as_uint(peak));
      });
}

__device__ void store_in_two(float (&items)[run_items], std::uint32_t peak, uint4* to) {
  // In two steps, since the whole scale may be beyond f32's range.
  const int scale = f16x3_scale(peak);
  const auto power = [](int exponent) { return __int_as_float((exponent + 127) << 23); };
  float lifts[run_items];
#pragma unroll
  for (int i = 0; i < run_items; ++i) {
    const float scaled = __fmul_rn(items[i] * power(scale / 2), power(scale - (scale / 2)));
    // No high part may underflow to zero, or an infinity times this item would be a NaN.
    constexpr float least_f16 = 0x1p-24F;
    items[i] = items[i] != 0 && fabsf(scaled) < least_f16 ? copysignf(least_f16, scaled) : scaled;
    lifts[i] = items[i] - scaled;
  }
#pragma unroll
  for (int part = 0; part < 2; ++part) {
    std::uint32_t pairs[run_items / 2];
#pragma unroll
    for (int i = 0; i < run_items / 2; ++i)
      pairs[i] = take_part<false>(items[2 * i], items[(2 * i) + 1]);
    to[part * runs_per_line] = bit_cast<uint4>(pairs);
#pragma unroll
    for (int i = 0; i < run_items; ++i) items[i] = (items[i] - lifts[i]) * f16x3_low_scale;
  }
}

template <class Item, method How>
__global__ void __launch_bounds__(threads)
    pack_kernel(const __grid_constant__ pack_grid a, const __grid_constant__ pack_grid b,
                std::int64_t k) {
  const auto blocks = divide_up<std::int64_t>(k, k_block);
  [[maybe_unused]] std::uint32_t peak = 0;
  [[maybe_unused]] std::uint32_t* tile_peak = nullptr;
  const auto pack_run = [&](const pack_task& task, const run_place& place,
                            Item(&items)[run_items]) {
    if constexpr (How == method::bf16x6) tile_peak = task.peaks + place.tile;
    if (!place.inside) return;
    const std::int64_t run =
        (((place.line * blocks) + place.block_of_k) * parts_of(How) * runs_per_line) + place.run;
    uint4* to = static_cast<uint4*>(task.packed) + run;
    if constexpr (How == method::halves) {
      *to = bit_cast<uint4>(items);
    } else if constexpr (How == method::bf16x6) {
      store_in_three(items, to + (place.run / 2 * 4), peak);
    } else if constexpr (How == method::f16x3) {
      store_in_two(items, task.peaks[place.line], to);
    } else {
      float4* wide = static_cast<float4*>(task.packed) + (2 * run);
      const auto at = [&](int i) { return static_cast<float>(items[i]); };
      wide[0] = {at(0), at(1), at(2), at(3)};
      wide[1] = {at(4), at(5), at(6), at(7)};
    }
  };
  for_each_run<Item>(a, b, k, pack_run);
  if constexpr (How == method::bf16x6) {
    const int any_large = __syncthreads_or(static_cast<int>(may_overflow(peak)));
    if (threadIdx.x == 0) *tile_peak = any_large;
  }
}

auto pack_kernel_for(method how, dtype input) {
  if (how == method::halves) return pack_kernel<std::uint16_t, method::halves>;
  if (how == method::bf16x6) return pack_kernel<float, method::bf16x6>;
  if (how == method::f16x3) return pack_kernel<float, method::f16x3>;
  if (how == method::tf32) return pack_kernel<float, method::tf32>;
  return input == dtype::f16 ? pack_kernel<float16, method::fma>
                             : pack_kernel<bfloat16, method::fma>;
}

}  // namespace

void pack_operands(const context& ctx, method how, std::int64_t k, const pack_task& a,
                   const pack_task& b) {
  if (a.matrices.total() + b.matrices.total() == 0) return;
  const pack_grid a_grid(a, k);
  const pack_grid b_grid(b, k);
  const launch_shape shape{
      .blocks = a_grid.tiles + b_grid.tiles, .threads = threads, .dependent = true};
  if (how == method::f16x3) {
    for (const pack_task& task : {a, b}) {
      const std::size_t bytes = sizeof(std::uint32_t) * task.matrices.total() * task.lines;
      if (bytes > 0) check_cuda(cudaMemsetAsync(task.peaks, 0, bytes, ctx.stream()), "gemm");
    }
    launch("gemm", peak_kernel, shape, ctx.stream(), a_grid, b_grid, k);
  }
  launch("gemm", pack_kernel_for(how, a.source.type), shape, ctx.stream(), a_grid, b_grid, k);
}

}  // namespace warpwright::detail::gemm::gpu

#include "gemm/cuda/pack.hpp"

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/ptx/memory.cuh>

#include "gemm/cuda/epilogue.cuh"
#include "gemm/cuda/split.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

constexpr int tile_lines = 64;
constexpr int threads = 256;
constexpr int runs_per_line = k_block / run_items;

/// One operand's tiles, numbered along its contiguous axis first.
struct pack_grid {
  pack_task task;
  bool along_k;
  divisor inner;
  divisor outer;
  int tiles;

  pack_grid(const pack_task& given, std::int64_t k)
      : task(given), along_k(given.source.k_stride == 1 || given.source.line_stride == 0) {
    const std::int64_t down = divide_up(larger(task.lines, 1), tile_lines);
    const auto deep = divide_up<std::int64_t>(k, k_block);
    inner = divisor(along_k ? deep : down);
    outer = divisor(along_k ? down : deep);
    tiles = static_cast<int>(task.batches * down * deep);
  }
};

/// Reads the block's tile along memory, and calls `visit(task, line, block_of_k, run, items,
/// inside)` on runs along k. `line` counts through the batch, and items past the end of k are
/// zeros.
template <class Item, class Visit>
__device__ void for_each_run(const pack_grid& a, const pack_grid& b, std::int64_t k, Visit visit) {
  // The odd pitch lets a warp write along either axis without bank conflicts.
  __shared__ std::uint32_t tile[tile_lines][k_block + 1];
  using bits = unsigned_of_size<sizeof(Item)>;
  const bool is_b = static_cast<int>(blockIdx.x) >= a.tiles;
  const pack_grid& grid = is_b ? b : a;
  const gemm_operand& source = grid.task.source;
  const std::int64_t index = blockIdx.x - (is_b ? a.tiles : 0);
  const std::int64_t strip = grid.inner.quotient(index);
  const std::int64_t batch = grid.outer.quotient(strip);
  const std::int64_t inner = index - (strip * grid.inner.value);
  const std::int64_t outer = strip - (batch * grid.outer.value);
  const std::int64_t first_line = (grid.along_k ? outer : inner) * tile_lines;
  const std::int64_t block_of_k = grid.along_k ? inner : outer;
  const auto lines =
      static_cast<int>(smaller<std::int64_t>(tile_lines, grid.task.lines - first_line));
  const auto depth = static_cast<int>(smaller<std::int64_t>(k_block, k - (block_of_k * k_block)));

  static_assert(tile_lines == k_block);
  constexpr int rows_at_once = threads / k_block;
  const auto column = static_cast<int>(threadIdx.x % k_block);
  const auto row = static_cast<int>(threadIdx.x / k_block);
  const std::int64_t row_stride = grid.along_k ? source.line_stride : source.k_stride;
  const std::int64_t column_stride = grid.along_k ? source.k_stride : source.line_stride;
  const int rows_left =
      column < (grid.along_k ? depth : lines) ? (grid.along_k ? lines : depth) - row : 0;
  const bits* from = static_cast<const bits*>(source.data) + (batch * source.batch_stride) +
                     (first_line * source.line_stride) + (block_of_k * k_block * source.k_stride) +
                     (row * row_stride) + (column * column_stride);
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
  for (int pass = 0; pass < tile_lines * runs_per_line / threads; ++pass) {
    const auto line = static_cast<int>(((pass * threads) + threadIdx.x) / runs_per_line);
    Item items[run_items];
#pragma unroll
    for (int i = 0; i < run_items; ++i)
      items[i] = bit_cast<Item>(static_cast<bits>(tile[line][(run * run_items) + i]));
    visit(grid.task, (batch * grid.task.lines) + first_line + line, block_of_k, run, items,
          line < lines);
  }
}

__global__ void __launch_bounds__(threads)
    peak_kernel(const __grid_constant__ pack_grid a, const __grid_constant__ pack_grid b,
                std::int64_t k) {
  for_each_run<float>(a, b, k,
                      [](const pack_task& task, std::int64_t line, std::int64_t, int run,
                         const float (&items)[run_items], bool inside) {
                        float peak = 0;
#pragma unroll
                        for (const float item : items)
                          peak = isfinite(item) ? fmaxf(peak, fabsf(item)) : peak;
#pragma unroll
                        for (int gap = 1; gap < runs_per_line; gap *= 2)
                          peak = fmaxf(peak, __shfl_xor_sync(all_lanes, peak, gap));
                        if (inside && run == 0) atomicMax(task.peaks + line, __float_as_uint(peak));
                      });
}

template <class Item, method How>
__global__ void __launch_bounds__(threads)
    pack_kernel(const __grid_constant__ pack_grid a, const __grid_constant__ pack_grid b,
                std::int64_t k, std::uint32_t* marked_count) {
  const auto blocks = divide_up<std::int64_t>(k, k_block);
  const auto pack_run = [&](const pack_task& task, std::int64_t line, std::int64_t block_of_k,
                            int run, Item(&items)[run_items], bool inside) {
    if (!inside) return;
    const std::int64_t first_run = ((line * blocks) + block_of_k) * parts_of(How) * runs_per_line;
    uint4* to = static_cast<uint4*>(task.packed) + first_run + run;
    if constexpr (How == method::halves) {
      *to = bit_cast<uint4>(items);
    } else if constexpr (How == method::bf16x6) {
      uint4 parts[3];
      split_in_three(items, parts);
#pragma unroll
      for (int part = 0; part < 3; ++part) to[part * runs_per_line] = parts[part];
    } else if constexpr (How == method::f16x3) {
      // In two steps, since the whole scale may be beyond f32's range.
      const int scale = f16x3_scale(task.peaks[line]);
      const auto power = [](int exponent) { return __int_as_float((exponent + 127) << 23); };
#pragma unroll
      for (float& item : items)
        item = __fmul_rn(item * power(scale / 2), power(scale - (scale / 2)));
      to[0] = take_part<false>(items);
#pragma unroll
      for (float& item : items) item *= 1 << f16x3_low_scale;
      to[runs_per_line] = take_part<false>(items);
    } else {
      float4* wide = static_cast<float4*>(task.packed) + (2 * (first_run + run));
      const auto at = [&](int i) { return static_cast<float>(items[i]); };
      wide[0] = {at(0), at(1), at(2), at(3)};
      wide[1] = {at(4), at(5), at(6), at(7)};
    }
  };
  for_each_run<Item>(a, b, k, pack_run);
  if (parts_of(How) > 1 && blockIdx.x == 0 && threadIdx.x == 0) *marked_count = 0;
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
                   const pack_task& b, std::uint32_t* marked_count) {
  if (a.batches + b.batches == 0) return;
  const pack_grid a_grid(a, k);
  const pack_grid b_grid(b, k);
  const launch_shape shape{
      .blocks = a_grid.tiles + b_grid.tiles, .threads = threads, .dependent = true};
  if (how == method::f16x3) {
    for (const pack_task& task : {a, b}) {
      const std::size_t bytes = sizeof(std::uint32_t) * task.batches * task.lines;
      if (bytes > 0) check_cuda(cudaMemsetAsync(task.peaks, 0, bytes, ctx.stream()), "gemm");
    }
    launch("gemm", peak_kernel, shape, ctx.stream(), a_grid, b_grid, k);
  }
  launch("gemm", pack_kernel_for(how, a.source.type), shape, ctx.stream(), a_grid, b_grid, k,
         marked_count);
}

}  // namespace warpwright::detail::gemm::gpu

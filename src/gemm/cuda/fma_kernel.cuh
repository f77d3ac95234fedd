#pragma once

#include <cstdint>

#include <warpwright/cuda/runtime.cuh>

#include "gemm/cuda/block_shape.cuh"
#include "gemm/cuda/staged_loop.cuh"

namespace warpwright::detail::gpu {

/// A lane holds 4 x 4 sums of each of its warp's patches.
template <class Number, class Layout>
struct fma_shape : Layout {
  using number = Number;
};

/// Copies `Lines` lines of a factor into a stage, k by k, whatever its strides. Each item is a copy
/// of its own, so that turning the tile costs nothing.
template <class Shape, int Lines>
class fma_copier {
 public:
  using number = typename Shape::number;
  /// Four spare items spread a warp's 8 k by 4 lines over all banks.
  static constexpr int pitch = Lines + 4;
  static constexpr int stage_items = Shape::depth * pitch;
  static constexpr int k_at_once = 8;  // One 32-byte sector of f32.
  static constexpr int parts = Shape::depth / k_at_once;

  __device__ fma_copier(const factor& source, const tile_place& tile, int first_line, int lines)
      : line_step_(source.line_stride * lines_at_once), k_stride_(source.k_stride) {
    const auto thread = static_cast<int>(threadIdx.x);
    const bool along_k = source.k_stride == 1 || source.line_stride == 0;
    const int line = along_k ? thread / k_at_once : thread % lines_at_once;
    const int k = along_k ? thread % k_at_once : thread / lines_at_once;
    next_ = static_cast<const number*>(source.data) + (tile.batch * source.batch_stride) +
            ((first_line + line) * source.line_stride) + ((tile.first_k + k) * source.k_stride);
    place_ = (k * pitch) + line;
    k_ = k;
    lines_left_ = lines - first_line - line;
  }

  /// Starts to copy the next eight of k, which all exist. Lines past the factor's end are left as
  /// they were: their sums are dropped.
  __device__ void copy(number* stage, int part, bool wanted) {
    const std::uint32_t to = shared_address(stage + place_ + (part * k_at_once * pitch));
    const int inside = wanted ? lines_left_ : 0;
    const number* from = next_;
#pragma unroll
    for (int line = 0; line < Lines; line += lines_at_once, from += line_step_)
      copy_async_if<sizeof(number)>(line < inside, to + (line * sizeof(number)), from);
    next_ += k_at_once * k_stride_;
  }

  /// Starts to copy `depth` of k, and fills the rest of the stage with `padding`.
  __device__ void copy_last(number* stage, int depth, number padding) {
#pragma unroll 1
    for (int part = 0; part < parts; ++part) {
      const bool exists = k_ + (part * k_at_once) < depth;
      copy(stage, part, exists);
#pragma unroll
      for (int line = 0; line < Lines && !exists; line += lines_at_once)
        stage[place_ + (part * k_at_once * pitch) + line] = padding;
    }
  }

 private:
  static constexpr int lines_at_once = Shape::threads / k_at_once;
  static_assert(Lines % lines_at_once == 0 && Shape::depth % k_at_once == 0);

  const number* next_;
  std::int64_t line_step_;
  std::int64_t k_stride_;
  int place_;
  int k_;
  int lines_left_;
};

/// Each thread runs one fused multiply-add chain, in order of k, for each of its items of C.
template <class Shape, class... Narrow>
__global__ void __launch_bounds__(Shape::threads, Shape::resident)
    fma_kernel(const __grid_constant__ gemm_job job, const __grid_constant__ tile_order order) {
  using number = typename Shape::number;
  using four = aligned_run<number, 4>;
  using a_copier = fma_copier<Shape, Shape::rows>;
  using b_copier = fma_copier<Shape, Shape::columns>;
  constexpr int stage_items = a_copier::stage_items + b_copier::stage_items;
  auto* ring = reinterpret_cast<number*>(dynamic_shared());

  const tile_place tile = order[static_cast<int>(blockIdx.x)];
  const patch_place corner = Shape::warp_corner(tile);
  const int warp_row = corner.row - tile.row;
  const int warp_column = corner.column - tile.column;
  const unsigned lane_row = threadIdx.x % warp_width / 8 * 4;
  const unsigned lane_column = threadIdx.x % 8 * 4;

  a_copier a(job.a, tile, tile.row, job.output.m);
  b_copier b(job.b, tile, tile.column, job.output.n);
  four a_items[2][Shape::down];
  four b_items[2][Shape::across];
  number sums[Shape::down * Shape::across][4][4] = {};

  const auto copy = [&](int stage, int part, bool wanted) {
    a.copy(ring + (stage * stage_items), part, wanted);
    b.copy(ring + (stage * stage_items) + a_copier::stage_items, part, wanted);
  };
  // Past the end of k the products are -0, which changes no sum, not even a zero's sign.
  const auto copy_last = [&](int stage) {
    const int depth = Shape::last_depth(tile);
    a.copy_last(ring + (stage * stage_items), depth, -number{0});
    b.copy_last(ring + (stage * stage_items) + a_copier::stage_items, depth, 0);
  };
  const auto load = [&](int set, int stage, int k) {
    const number* from_a =
        ring + (stage * stage_items) + (k * a_copier::pitch) + warp_row + lane_row;
    const number* from_b = ring + (stage * stage_items) + a_copier::stage_items +
                           (k * b_copier::pitch) + warp_column + lane_column;
#pragma unroll
    for (int i = 0; i < Shape::down; ++i)
      a_items[set][i] = *reinterpret_cast<const four*>(from_a + (i * patch_rows));
#pragma unroll
    for (int j = 0; j < Shape::across; ++j)
      b_items[set][j] = *reinterpret_cast<const four*>(from_b + (j * patch_columns));
  };
  const auto multiply = [&](int set) {
    constexpr int width = 4 * Shape::across;
#pragma unroll
    for (int i = 0; i < 4 * Shape::down; ++i) {
#pragma unroll
      for (int step = 0; step < width; ++step) {
        // To and fro, so that each instruction shares an operand with the last.
        const int j = i % 2 == 0 ? step : width - 1 - step;
        number& sum = sums[(i / 4 * Shape::across) + (j / 4)][i % 4][j % 4];
        sum = fma(a_items[set][i / 4].items[i % 4], b_items[set][j / 4].items[j % 4], sum);
      }
    }
  };
  join_chain();
  if (std::uint32_t* count = job.output.split.marked_count;
      count != nullptr && blockIdx.x + threadIdx.x == 0)
    *count = 0;
  staged_loop<Shape::stages, Shape::depth, a_copier::parts>(
      Shape::stages, divide_up<std::uint64_t>(tile.depth, Shape::depth), copy, copy_last, load,
      multiply);

  number* patch = ring + (block_warp() * patch_items);
#pragma unroll 1
  for (int index = 0; index < Shape::down * Shape::across; ++index) {
#pragma unroll
    for (int i = 0; i < Shape::down * Shape::across; ++i) {
      if (i != index) continue;
#pragma unroll
      for (int row = 0; row < 4; ++row) {
        // One at a time, which leaves the compiler free to put each sum in the better register
        // bank.
        volatile number* to = patch + patch_index(lane_row + row, lane_column);
#pragma unroll
        for (int column = 0; column < 4; ++column) to[column] = sums[i][row][column];
      }
    }
    store_patch<number, Narrow...>(job.output, Shape::patch_at(corner, index), patch);
  }
}

template <class Shape, class... Narrow>
void launch_fma(const context& ctx, const gemm_job& job) {
  constexpr int stage_items =
      fma_copier<Shape, Shape::rows>::stage_items + fma_copier<Shape, Shape::columns>::stage_items;
  constexpr std::size_t bytes = sizeof(typename Shape::number) *
                                larger(Shape::stages * stage_items, Shape::warps * patch_items);
  const tile_order order(job, Shape::rows, Shape::columns);
  allow_shared_bytes(fma_kernel<Shape, Narrow...>, ctx.device(), bytes);
  launch(
      "gemm", fma_kernel<Shape, Narrow...>,
      {.blocks = order.count(), .threads = Shape::threads, .shared_bytes = bytes, .chained = true},
      ctx.stream(), job, order);
}

}  // namespace warpwright::detail::gpu

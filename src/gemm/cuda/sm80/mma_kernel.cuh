#pragma once

#include <cstdint>

#include <warpwright/detail/core/runtime.cuh>
#include "core/ptx/mma.cuh"

#include "gemm/cuda/sm80/block_shape.cuh"
#include "gemm/cuda/sm80/staged_loop.cuh"

namespace warpwright::detail::gemm::gpu {

/// Moves `Lines` lines of an operand through a stage. The stage keeps the operand's layout:
/// MN-major if `Across`, and otherwise K-major. Vectors are swizzled, so that the same vector of
/// eight consecutive rows causes no bank conflict.
template <class Shape, int Lines, bool Across>
class mma_operand {
 public:
  static constexpr int stage_bytes = Lines * Shape::depth * 2;

  __device__ mma_operand(const gemm_operand& source, const tile_place& tile, int first_line,
                         int lines)
      : row_stride_(Across ? source.k_stride : source.line_stride),
        lines_left_(lines - first_line) {
    next_ = matrix_at<std::uint16_t>(source, tile) + (first_line * source.line_stride) +
            (tile.first_k * source.k_stride) + (own_row() * row_stride_) +
            (own_vector() * vector_items);
  }

  /// Starts one of the `Parts` parts of the copy of the next chunk of k, which must be a whole
  /// chunk. Lines past the operand's end hold stale data or the padding between its rows, and their
  /// sums are dropped.
  template <int Parts>
  __device__ void copy(std::byte* stage, int part, bool wanted) {
    const int inside =
        wanted ? lines_left_ - (Across ? own_vector() * vector_items : own_row()) : 0;
#pragma unroll
    for (int row = 0; row < rows; row += rows_at_once) {
      if (row * Parts / rows != part) continue;
      copy_async_if<vector_bytes>((Across ? 0 : row) < inside,
                                  shared_address(stage) + offset(own_row() + row, own_vector()),
                                  next_ + (row * row_stride_));
    }
    if (part == Parts - 1) next_ += Shape::depth * (Across ? row_stride_ : 1);
  }

  /// Starts to copy the next `depth` of k, and fills the rest of the stage with zeros.
  __device__ void copy_last(std::byte* stage, int depth) {
    const int rows_left = (Across ? depth : lines_left_) - own_row();
    const int items = smaller(
        larger((Across ? lines_left_ : depth) - (own_vector() * vector_items), 0), vector_items);
    const std::uint16_t* from = next_;
#pragma unroll 1
    for (int row = 0; row < rows; row += rows_at_once, from += rows_at_once * row_stride_) {
      copy_async_part(stage + offset(own_row() + row, own_vector()), from,
                      row < rows_left ? 2 * items : 0);
    }
  }

  /// Loads 16 lines from `line`, by 16 items of k from `16 * step`, as four 8 x 8 matrices. If
  /// `LinesFirst`, as for A's fragment, the second matrix has the later lines. Otherwise it has the
  /// later k.
  template <bool LinesFirst>
  __device__ static void load(std::uint32_t (&parts)[4], std::uint32_t stage, unsigned line,
                              int step) {
    const unsigned lane = threadIdx.x % warp_width;
    const unsigned line_eighth = (line / 8) + (LinesFirst ? lane / 8 % 2 : lane / 16);
    const unsigned k_eighth = (2 * step) + (LinesFirst ? lane / 16 : lane / 8 % 2);
    load_matrices<Across>(parts,
                          stage + (Across ? offset((8 * k_eighth) + (lane % 8), line_eighth)
                                          : offset((8 * line_eighth) + (lane % 8), k_eighth)));
  }

 private:
  static constexpr int vector_items = vector_bytes / 2;
  static constexpr int rows = Across ? Shape::depth : Lines;
  static constexpr unsigned row_vectors = (Across ? Lines : Shape::depth) / vector_items;
  static constexpr int rows_at_once = Shape::threads / row_vectors;
  static_assert(row_vectors >= 4 && rows % rows_at_once == 0);

  __device__ static int own_row() { return static_cast<int>(threadIdx.x / row_vectors); }
  __device__ static int own_vector() { return static_cast<int>(threadIdx.x % row_vectors); }
  __device__ static unsigned offset(unsigned row, unsigned vector) {
    const unsigned swizzle = row_vectors == 4 ? row / 2 % 4 : row % 8;
    return ((row * row_vectors) + (vector ^ swizzle)) * vector_bytes;
  }

  const std::uint16_t* next_;
  std::int64_t row_stride_;

  int lines_left_;
};

/// f16 or bf16 on the tensor cores of any GPU: one chain of `mma` in order of k for each item of C.
template <class Shape, class Item, bool AcrossA, bool AcrossB>
__global__ void __launch_bounds__(Shape::threads, Shape::resident)
    mma_kernel(const __grid_constant__ gemm_job job, const __grid_constant__ tile_order order,
               int stages) {
  using a_operand = mma_operand<Shape, Shape::rows, AcrossA>;
  using b_operand = mma_operand<Shape, Shape::columns, AcrossB>;
  constexpr int stage_bytes = a_operand::stage_bytes + b_operand::stage_bytes;
  constexpr int eighths = Shape::across * subtile_columns / 8;
  std::byte* ring = dynamic_shared();

  const tile_place tile = order[static_cast<int>(blockIdx.x)];
  const item_place corner = Shape::warp_corner(tile);
  const int warp_row = corner.row - tile.row;
  const int warp_column = corner.column - tile.column;
  a_operand a(job.a, tile, tile.row, job.output.m);
  b_operand b(job.b, tile, tile.column, job.output.n);
  std::uint32_t a_parts[2][Shape::down][4];
  std::uint32_t b_parts[2][eighths / 2][4];
  float sums[Shape::down * eighths][4] = {};

  constexpr int steps = Shape::depth / 16;
  constexpr int parts = steps - 1;
  const auto copy = [&](int stage, int part, bool wanted) {
    a.template copy<parts>(ring + (stage * stage_bytes), part, wanted);
    b.template copy<parts>(ring + (stage * stage_bytes) + a_operand::stage_bytes, part, wanted);
  };
  const auto copy_last = [&](int stage) {
    const int depth = Shape::last_depth(tile);
    a.copy_last(ring + (stage * stage_bytes), depth);
    b.copy_last(ring + (stage * stage_bytes) + a_operand::stage_bytes, depth);
  };
  const auto load = [&](int set, int stage, int step) {
    const std::uint32_t from = shared_address(ring) + (stage * stage_bytes);
#pragma unroll
    for (int i = 0; i < Shape::down; ++i)
      a_operand::template load<true>(a_parts[set][i], from, warp_row + (16 * i), step);
#pragma unroll
    for (int j = 0; j < eighths / 2; ++j)
      b_operand::template load<false>(b_parts[set][j], from + a_operand::stage_bytes,
                                      warp_column + (16 * j), step);
  };
  const auto multiply = [&](int set) {
#pragma unroll
    for (int i = 0; i < Shape::down; ++i) {
#pragma unroll
      for (int step = 0; step < eighths; ++step) {
        // Serpentine order, so that each instruction shares an operand with the previous one.
        const int j = i % 2 == 0 ? step : eighths - 1 - step;
        const std::uint32_t* pair = b_parts[set][j / 2] + (j % 2 * 2);
        mma_16x8x16<std::is_same_v<Item, bfloat16>>(sums[(i * eighths) + j], a_parts[set][i],
                                                    {pair[0], pair[1]});
      }
    }
  };
  wait_for_prior_grid();
  staged_loop<Shape::stages, steps, parts>(stages,
                                           divide_up<std::uint64_t>(tile.depth, Shape::depth), copy,
                                           copy_last, load, multiply, [] {});

  float* subtile = reinterpret_cast<float*>(ring) + (block_warp() * subtile_items);
#pragma unroll 1
  for (int index = 0; index < Shape::down * Shape::across; ++index) {
#pragma unroll
    for (int i = 0; i < Shape::down * Shape::across; ++i) {
      if (i == index) stage_fragments(subtile, sums[4 * i]);
    }
    store_subtile<float, Item>(job.output, Shape::subtile_at(corner, index), tile.row_end, subtile);
  }
}

template <class Shape, class Item>
void launch_mma(const context& ctx, const gemm_job& job) {
  constexpr std::size_t stage_bytes = (Shape::rows + Shape::columns) * Shape::depth * sizeof(Item);
  static_assert(2 * stage_bytes >= Shape::warps * subtile_items * sizeof(float));
  const int stages =
      Shape::stages * stage_bytes <= max_shared_bytes(ctx.device()) ? Shape::stages : 2;
  const std::size_t bytes = stages * stage_bytes;
  constexpr decltype(&mma_kernel<Shape, Item, false, false>) kernels[2][2] = {
      {mma_kernel<Shape, Item, false, false>, mma_kernel<Shape, Item, false, true>},
      {mma_kernel<Shape, Item, true, false>, mma_kernel<Shape, Item, true, true>}};
  const auto across = [&](const gemm_operand& source, int lines) {
    return major_order_of(source, lines, job.k) == major_order::mn_major ? 1 : 0;
  };
  const auto kernel = kernels[across(job.a, job.output.m)][across(job.b, job.output.n)];
  const tile_order order(job, Shape::rows, Shape::columns);
  allow_shared_bytes(kernel, ctx.device(), bytes);
  launch("gemm", kernel,
         {.blocks = order.count(),
          .threads = Shape::threads,
          .shared_bytes = bytes,
          .dependent = true},
         ctx.stream(), job, order, stages);
}

}  // namespace warpwright::detail::gemm::gpu

#pragma once

#include <cstdint>

#include <warpwright/detail/core/runtime.cuh>

#include "gemm/cuda/sm80/block_shape.cuh"
#include "gemm/cuda/sm80/staged_loop.cuh"

// How `fma_kernel` gets its operands into shared memory.

namespace warpwright::detail::gemm::gpu {

template <class Number, class Layout>
struct fma_shape : Layout {
  using number = Number;
};

/// Copies `Lines` lines of an operand of any strides into an MN-major stage. Each item has its own
/// `cp.async`, so transposing the tile costs nothing.
template <class Shape, int Lines>
class fma_copier {
 public:
  using number = typename Shape::number;
  /// Four items of padding spread a warp's 8 k by 4 lines over all banks.
  static constexpr int pitch = Lines + 4;
  static constexpr int stage_items = Shape::depth * pitch;
  static constexpr int k_at_once = 8;  // One 32-byte sector of f32.
  static constexpr int parts = Shape::depth / k_at_once;

  __device__ fma_copier(const gemm_operand& source, const tile_place& tile, int first_line,
                        int lines)
      : line_step_(source.line_stride * lines_at_once), k_stride_(source.k_stride) {
    const auto thread = static_cast<int>(threadIdx.x);
    const bool along_k = runs_along_k(source);
    const int line = along_k ? thread / k_at_once : thread % lines_at_once;
    const int k = along_k ? thread % k_at_once : thread / lines_at_once;
    next_ = matrix_at<number>(source, tile) + ((first_line + line) * source.line_stride) +
            ((tile.first_k + k) * source.k_stride);
    place_ = (k * pitch) + line;
    k_ = k;
    lines_left_ = lines - first_line - line;
  }

  /// Starts to copy the next eight items of k, which must all exist. Lines past the operand's end
  /// are not copied, and their sums are dropped.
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

/// The items of a ring whose stages each hold A and then B. The epilogue reuses that memory as a
/// subtile for each warp.
template <class Shape>
inline constexpr int ring_items =
    larger(Shape::stages * (fma_copier<Shape, Shape::rows>::stage_items +
                            fma_copier<Shape, Shape::columns>::stage_items),
           Shape::warps* subtile_items);

}  // namespace warpwright::detail::gemm::gpu

#pragma once

#include <cstdint>

#include "core/ptx/mma.cuh"

#include "gemm/cuda/split.cuh"
#include "gemm/cuda/strided/box.cuh"

// The strided kernel's workers. Each runs the same chains as the tiled kernel of its method, so
// their bits are the same. A worker's `add` multiplies one stage, and `sum_at` gives its sum in row
// i and column j of its `rows` x `columns`.

namespace warpwright::detail::gemm::gpu {

/// Lines of a tile: rows `row + i * step.row`, and likewise columns.
struct task_lines {
  int unit;
  int row;
  int row_step;
  int column;
  int column_step;
};

template <class Number, int Down, int Across>
struct thread_worker {
  using item = Number;
  using sum = Number;
  static constexpr bool is_warp = false;
  static constexpr bool splits = false;
  static constexpr bool reads_matrices = false;
  static constexpr int rows = Down;
  static constexpr int columns = Across;

  Number sums[Down][Across] = {};

  __device__ sum& sum_at(int i, int j) { return sums[i][j]; }

  __device__ __forceinline__ void add(const operand_box& a, const operand_box& b,
                                      const task_lines& own, int depth, bool /*mirrored*/) {
    constexpr int count = vector_bytes / sizeof(Number);
    using vector = aligned_run<Number, count>;
    const vector* a_lines[Down];
    const vector* b_lines[Across];
#pragma unroll
    for (int i = 0; i < Down; ++i)
      a_lines[i] =
          reinterpret_cast<const vector*>(a.staged_line(own.unit, own.row + (i * own.row_step)));
#pragma unroll
    for (int j = 0; j < Across; ++j)
      b_lines[j] = reinterpret_cast<const vector*>(
          b.staged_line(own.unit, own.column + (j * own.column_step)));
    constexpr int unrolled = Down == 1 ? 4 : 1;
#pragma unroll unrolled
    for (int step = 0; step < divide_up(depth, count); ++step) {
      vector a_items[Down];
#pragma unroll
      for (int i = 0; i < Down; ++i) a_items[i] = a_lines[i][step];
#pragma unroll
      for (int j = 0; j < Across; ++j) {
        const vector b_items = b_lines[j][step];
#pragma unroll
        for (int index = 0; index < count * Down; ++index) {
          Number& total = sums[index % Down][j];
          total =
              fma(a_items[index % Down].items[index / Down], b_items.items[index / Down], total);
        }
      }
    }
  }
};

/// The sums of a warp's tensor-core results. Column j of a lane is side `j % 2` of result `j / 2`.
template <class Sum, int Down, int Across>
struct warp_sums {
  using sum = Sum;
  static constexpr bool is_warp = true;
  static constexpr int rows = 2 * Down;
  static constexpr int columns = 2 * Across;

  Sum sums[Down][Across][4] = {};

  __device__ Sum& sum_at(int i, int j) { return sums[i / 2][j / 2][(i % 2 * 2) + (j % 2)]; }
};

template <int Down, int Across>
struct f64_worker : warp_sums<double, Down, Across> {
  using item = double;
  static constexpr bool splits = false;
  static constexpr bool reads_matrices = false;

  __device__ __forceinline__ void add(const operand_box& a, const operand_box& b,
                                      const task_lines& own, int depth, bool /*mirrored*/) {
    const auto line_of = [&](const operand_box& box, int line) {
      return reinterpret_cast<const double*>(box.staged_line(own.unit, line)) + (lane_index() % 4);
    };
    const double* a_lines[2 * Down];
    const double* b_lines[Across];
#pragma unroll
    for (int i = 0; i < 2 * Down; ++i) a_lines[i] = line_of(a, own.row + (i * own.row_step));
#pragma unroll
    for (int j = 0; j < Across; ++j) b_lines[j] = line_of(b, own.column + (j * own.column_step));
    constexpr int unrolled = Down == 1 ? 2 : 1;
#pragma unroll unrolled
    for (int first = 0; first < depth; first += 16) {
#pragma unroll
      for (int index = 0; index < 4 * Down * Across; ++index) {
        const int k = first + (index / (Down * Across) * 4);
        const int i = index / Across % Down;
        mma_16x8x4(this->sums[i][index % Across], {a_lines[2 * i][k], a_lines[(2 * i) + 1][k]},
                   b_lines[index % Across][k]);
      }
    }
  }
};

/// Where a lane points `load_matrices` for each of a warp's operands of 16 x 16 and 16 x 8. `own`
/// has the lines of `lane % 8`.
template <int Down, int Across>
struct matrix_rows {
  std::uint32_t of_a[Down];
  std::uint32_t of_b[Across];

  __device__ matrix_rows(const operand_box& a, const operand_box& b, const task_lines& own) {
    const int eighth = lane_index() / 8;
#pragma unroll
    for (int i = 0; i < Down; ++i)
      of_a[i] = shared_address(
                    a.staged_line(own.unit, own.row + (((2 * i) + (eighth % 2)) * own.row_step))) +
                (eighth / 2 * vector_bytes);
#pragma unroll
    for (int j = 0; j < Across; ++j)
      of_b[j] = shared_address(b.staged_line(own.unit, own.column + (j * own.column_step))) +
                (eighth % 2 * vector_bytes);
  }

  __device__ __forceinline__ void load(std::uint32_t (&a)[Down][4], std::uint32_t (&b)[Across][2],
                                       int offset) const {
#pragma unroll
    for (int i = 0; i < Down; ++i) load_matrices<false>(a[i], of_a[i] + offset);
#pragma unroll
    for (int j = 0; j < Across; ++j) load_matrices(b[j], of_b[j] + offset);
  }
};

template <bool Bfloat, int Down, int Across>
__device__ __forceinline__ void multiply_all(float (&sums)[Down][Across][4],
                                             const std::uint32_t (&a)[Down][4],
                                             const std::uint32_t (&b)[Across][2]) {
#pragma unroll
  for (int i = 0; i < Down * Across; ++i)
    mma_16x8x16<Bfloat>(sums[i / Across][i % Across], a[i / Across], b[i % Across]);
}

template <bool Bfloat, int Down, int Across>
struct halves_worker : warp_sums<float, Down, Across> {
  using item = std::uint16_t;
  static constexpr bool splits = false;
  static constexpr bool reads_matrices = true;

  __device__ __forceinline__ void add(const operand_box& a, const operand_box& b,
                                      const task_lines& own, int depth, bool /*mirrored*/) {
    const matrix_rows<Down, Across> rows(a, b, own);
    const auto add_steps = [&]<int Steps>(int first) {
      std::uint32_t a_parts[Steps][Down][4];
      std::uint32_t b_parts[Steps][Across][2];
#pragma unroll
      for (int i = 0; i < Steps; ++i) rows.load(a_parts[i], b_parts[i], 2 * (first + (16 * i)));
#pragma unroll
      for (int i = 0; i < Steps; ++i) multiply_all<Bfloat>(this->sums, a_parts[i], b_parts[i]);
    };
    // Several steps' loads at once hide their latency from a lone warp.
    constexpr int at_once = 4 / Down;
    int k = 0;
#pragma unroll 1
    for (; k + (16 * (at_once - 1)) < depth; k += 16 * at_once)
      add_steps.template operator()<at_once>(k);
#pragma unroll 1
    for (; k < depth; k += 16) add_steps.template operator()<1>(k);
  }
};

/// The products of `split_method`, in its order.
template <int Down, int Across>
struct bf16x6_worker : warp_sums<float, Down, Across> {
  using item = float;
  static constexpr bool splits = true;
  static constexpr bool reads_matrices = true;

  warp_sums<float, Down, Across> small;

  /// A stage has whole blocks of k.
  __device__ __forceinline__ void add(const operand_box& a, const operand_box& b,
                                      const task_lines& own, int depth, bool mirrored) {
    const matrix_rows<Down, Across> rows(a, b, own);
#pragma unroll 1
    for (int k = 0; k < depth; k += k_block)
      mirrored ? add_block<true>(rows, k) : add_block<false>(rows, k);
  }

  /// Ends a slab.
  __device__ __forceinline__ void join() {
    for_each_sum([&](int i, int j) {
      this->sum_at(i, j) = joined_sum<method::bf16x6>(this->sum_at(i, j), small.sum_at(i, j));
    });
  }

  /// Sums again what is not finite in the slab from `k`. `own` has the lines of `lane / 4`.
  __device__ __forceinline__ void redo(const operand_box& a, const operand_box& b,
                                       const task_lines& own, std::int64_t k, int depth) {
    const float* b_lines[Across];
#pragma unroll
    for (int j = 0; j < Across; ++j)
      b_lines[j] = b.source_line(own.unit, own.column + (j * own.column_step), k);
#pragma unroll
    for (int i = 0; i < Down; ++i) {
      const auto row = [&](int index) {
        return a.source_line(own.unit, own.row + (index * own.row_step), k);
      };
      redo_in_f64(this->sums[i][0], {row(2 * i), row((2 * i) + 1)}, b_lines, a.feed.k_stride / 4,
                  b.feed.k_stride / 4, depth);
    }
  }

 private:
  template <bool Mirrored>
  __device__ __forceinline__ void add_block(const matrix_rows<Down, Across>& rows, int first) {
    warp_sums<float, Down, Across> large;
    std::uint32_t a[2][3][Down][4];
    std::uint32_t b[2][3][Across][2];
    const auto load = [&](int step) {
#pragma unroll
      for (const int part : {middle_part, high_part, low_part})
        rows.load(a[step % 2][part], b[step % 2][part], (6 * first) + (96 * step) + (32 * part));
    };
    load(0);
#pragma unroll
    for (int step = 0; step < k_block / 16; ++step) {
      if (step + 1 < k_block / 16) load(step + 1);
      for_small_products<Mirrored>([&](bf16_part of_a, bf16_part of_b) {
        multiply_all<true>(small.sums, a[step % 2][of_a], b[step % 2][of_b]);
      });
      multiply_all<true>(large.sums, a[step % 2][high_part], b[step % 2][high_part]);
    }
    for_each_sum([&](int i, int j) { this->sum_at(i, j) += large.sum_at(i, j); });
  }

  template <class Visit>
  __device__ __forceinline__ static void for_each_sum(Visit visit) {
#pragma unroll
    for (int index = 0; index < 4 * Down * Across; ++index)
      visit(index / (2 * Across), index % (2 * Across));
  }
};

}  // namespace warpwright::detail::gemm::gpu

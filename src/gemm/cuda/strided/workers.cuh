#pragma once

#include <cstdint>

#include "core/ptx/mma.cuh"

#include "gemm/cuda/split.cuh"
#include "gemm/cuda/strided/box.cuh"

// The strided kernel's workers. Each runs the same chains as the tiled kernel of its method, so
// their bits are the same. A worker's `add` multiplies one stage, and `end_slab` hands each sum to
// `keep(row, column, sum)`.

namespace warpwright::detail::gemm::gpu {

/// A thread's lines of a tile: rows `row + i * row_step`, and likewise columns.
struct task_lines {
  int unit;
  int row;
  int row_step;
  int column;
  int column_step;
  /// For a warp: this lane's sums are of its own unit's columns from here on.
  int first_own_column;
};

/// What a worker may need to sum a slab again, from global memory.
struct slab_source {
  std::int64_t k;
  int depth;
};

template <class Number, int Down, int Across>
class thread_worker {
 public:
  using item = Number;
  using sum = Number;
  static constexpr bool is_warp = false;
  static constexpr int down = Down;
  static constexpr int across = Across;

  __device__ void begin_slab() {
#pragma unroll
    for (int i = 0; i < Down * Across; ++i) sums_[i] = 0;
  }

  __device__ void add(const operand_box<item>& a, const operand_box<item>& b,
                      const std::byte* stage, const task_lines& own, int depth, bool /*mirrored*/) {
    const std::byte* rows[Down];
    const std::byte* columns[Across];
#pragma unroll
    for (int i = 0; i < Down; ++i)
      rows[i] = a.staged_line(stage, own.unit, own.row + (i * own.row_step));
#pragma unroll
    for (int j = 0; j < Across; ++j)
      columns[j] =
          b.staged_line(stage + a.feed.bytes, own.unit, own.column + (j * own.column_step));
    const auto multiply = [&]<int Count>(int first) {
      Number a_items[Count][Down];
      Number b_items[Count][Across];
#pragma unroll
      for (int k = 0; k < Count; ++k) {
#pragma unroll
        for (int i = 0; i < Down; ++i) a_items[k][i] = a.staged_item(rows[i], first + k);
#pragma unroll
        for (int j = 0; j < Across; ++j) b_items[k][j] = b.staged_item(columns[j], first + k);
      }
#pragma unroll
      for (int i = 0; i < Count * Down * Across; ++i) {
        const int k = i / (Down * Across);
        const int place = i % (Down * Across);
        sums_[place] = fma(a_items[k][place / Across], b_items[k][place % Across], sums_[place]);
      }
    };
    // Enough loads at once to hide shared memory's latency from a lone warp.
    constexpr int at_once = Down == 1 ? 8 : 4;
    int k = 0;
#pragma unroll 1
    for (; k + at_once <= depth; k += at_once) multiply.template operator()<at_once>(k);
#pragma unroll 1
    for (; k < depth; ++k) multiply.template operator()<1>(k);
  }

  template <class Keep>
  __device__ void end_slab(const operand_box<item>& /*a*/, const operand_box<item>& /*b*/,
                           const task_lines& own, const slab_source& /*slab*/, Keep keep) {
#pragma unroll
    for (int i = 0; i < Down * Across; ++i)
      keep(own.row + (i / Across * own.row_step), own.column + (i % Across * own.column_step),
           sums_[i]);
  }

 private:
  Number sums_[Down * Across];
};

// What a warp does with 16 items of k. A lane has four of them for each of its lines: from
// `lane % 4 * k_spread`, those at `k_of(0)` to `k_of(3)`.

template <bool Bfloat, int Down, int Across>
struct halves_step {
  using item = std::uint16_t;
  using sum = float;
  static constexpr int k_spread = 2;
  __device__ static constexpr int k_of(int index) { return (index / 2 * 8) + (index % 2); }

  static constexpr bool may_redo = false;

  float sums[Down][Across][4] = {};

  __device__ void multiply(const item (&a)[2 * Down][4], const item (&b)[Across][4],
                           bool /*mirrored*/) {
    const auto pair = [](const item* two) { return __byte_perm(two[0], two[1], 0x5410); };
#pragma unroll
    for (int i = 0; i < Down; ++i) {
#pragma unroll
      for (int j = 0; j < Across; ++j) {
        mma_16x8x16<Bfloat>(
            sums[i][j],
            {pair(a[2 * i]), pair(a[(2 * i) + 1]), pair(a[2 * i] + 2), pair(a[(2 * i) + 1] + 2)},
            {pair(b[j]), pair(b[j] + 2)});
      }
    }
  }
};

template <int Down, int Across>
struct f64_step {
  using item = double;
  using sum = double;
  static constexpr int k_spread = 1;
  __device__ static constexpr int k_of(int index) { return 4 * index; }

  static constexpr bool may_redo = false;

  double sums[Down][Across][4] = {};

  __device__ void multiply(const item (&a)[2 * Down][4], const item (&b)[Across][4],
                           bool /*mirrored*/) {
#pragma unroll
    for (int index = 0; index < 4 * Down * Across; ++index) {
      const int k = index / (Down * Across);
      const int i = index / Across % Down;
      mma_16x8x4(sums[i][index % Across], {a[2 * i][k], a[(2 * i) + 1][k]}, b[index % Across][k]);
    }
  }
};

/// The products of `split_method`, in its order. Hopper adds the 16 products of one instruction at
/// once, so a lane may take whichever of them spare it bank conflicts.
template <int Down, int Across>
struct bf16x6_step {
  using item = float;
  using sum = float;
  static constexpr int k_spread = 1;
  __device__ static constexpr int k_of(int index) { return 4 * index; }
  static constexpr bool may_redo = true;

  float sums[Down][Across][4] = {};
  float large[Down][Across][4] = {};
  float small[Down][Across][4] = {};
  std::uint32_t a_peak = 0;
  std::uint32_t b_peak = 0;
  int steps = 0;

  __device__ void multiply(const item (&a)[2 * Down][4], const item (&b)[Across][4],
                           bool mirrored) {
    const auto split = [](const float* two, std::uint32_t (&parts)[3], std::uint32_t& peak) {
      peak = larger(peak, larger(peak_code(two[0]), peak_code(two[1])));
      split_in_three(two[0], two[1], parts);
    };
    std::uint32_t a_parts[Down][4][3];
    std::uint32_t b_parts[Across][2][3];
#pragma unroll
    for (int i = 0; i < 4 * Down; ++i)
      split(a[(i / 4 * 2) + (i % 2)] + (i & 2), a_parts[i / 4][i % 4], a_peak);
#pragma unroll
    for (int j = 0; j < 2 * Across; ++j)
      split(b[j / 2] + (j % 2 * 2), b_parts[j / 2][j % 2], b_peak);
    const auto add = [&](float (&to)[Down][Across][4], bf16_part of_a, bf16_part of_b) {
#pragma unroll
      for (int index = 0; index < Down * Across; ++index) {
        const auto& left = a_parts[index / Across];
        const auto& right = b_parts[index % Across];
        mma_16x8x16<true>(to[index / Across][index % Across],
                          {left[0][of_a], left[1][of_a], left[2][of_a], left[3][of_a]},
                          {right[0][of_b], right[1][of_b]});
      }
    };
    add(large, high_part, high_part);
    const auto add_small = [&](bf16_part of_a, bf16_part of_b) { add(small, of_a, of_b); };
    mirrored ? for_small_products<true>(add_small) : for_small_products<false>(add_small);
    if (++steps % (k_block / 16) != 0) return;
#pragma unroll
    for (int i = 0; i < 4 * Down * Across; ++i) {
      (&sums[0][0][0])[i] += (&large[0][0][0])[i];
      (&large[0][0][0])[i] = 0;
    }
  }

  /// Returns whether the sums that are not finite must be summed again.
  __device__ bool join() {
#pragma unroll
    for (int i = 0; i < 4 * Down * Across; ++i) {
      float& total = (&sums[0][0][0])[i];
      total = joined_sum<method::bf16x6>(total + (&large[0][0][0])[i], (&small[0][0][0])[i]);
    }
    return may_overflow(a_peak, b_peak);
  }
};

template <class Step, int Down, int Across>
class warp_worker {
 public:
  using item = typename Step::item;
  using sum = typename Step::sum;
  static constexpr bool is_warp = true;
  static constexpr int down = Down;
  static constexpr int across = Across;

  __device__ void begin_slab() { step_ = {}; }

  /// `depth` is that of this lane's unit.
  __device__ void add(const operand_box<item>& a, const operand_box<item>& b,
                      const std::byte* stage, const task_lines& own, int depth, bool mirrored) {
    const int own_k = lane_index() % 4 * Step::k_spread;
    const std::byte* rows[2 * Down];
    const std::byte* columns[Across];
#pragma unroll
    for (int i = 0; i < 2 * Down; ++i)
      rows[i] = a.staged_line(stage, own.unit, own.row + (i * own.row_step)) +
                (own_k * a.feed.pitches[k_axis]);
#pragma unroll
    for (int j = 0; j < Across; ++j) {
      columns[j] =
          b.staged_line(stage + a.feed.bytes, own.unit, own.column + (j * own.column_step)) +
          (own_k * b.feed.pitches[k_axis]);
    }
    const int deepest = __reduce_max_sync(all_lanes, depth);
    // A small worker loads several steps at once, since it is often alone.
    constexpr int at_once = Down * Across > 2 ? 1 : (sizeof(item) == 2 ? 4 : 2) / Down;
#pragma unroll 1
    for (int first = 0; first < deepest; first += 16 * at_once) {
      item a_items[at_once][2 * Down][4];
      item b_items[at_once][Across][4];
#pragma unroll
      for (int index = 0; index < 4 * at_once; ++index) {
        const int k = first + (index / 4 * 16) + Step::k_of(index % 4);
        const bool exists = k < depth - own_k;
        // Past the end of k, an f64 product is -0, which changes no sum, not even a zero's sign.
        constexpr item padding = sizeof(item) == 8 ? -item{0} : item{0};
#pragma unroll
        for (int i = 0; i < 2 * Down; ++i)
          a_items[index / 4][i][index % 4] = exists ? a.staged_item(rows[i], k) : padding;
#pragma unroll
        for (int j = 0; j < Across; ++j)
          b_items[index / 4][j][index % 4] = exists ? b.staged_item(columns[j], k) : item{0};
      }
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        if (i == 0 || first + (16 * i) < deepest) step_.multiply(a_items[i], b_items[i], mirrored);
      }
    }
  }

  template <class Keep>
  __device__ void end_slab(const operand_box<item>& a, const operand_box<item>& b,
                           const task_lines& own, const slab_source& slab, Keep keep) {
    if constexpr (Step::may_redo) {
      if (step_.join()) redo(a, b, own, slab);
    }
    const int first_column = own.column - (lane_index() / 4) + own.first_own_column;
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      const int within = (lane_index() % 4 * 2) + side - own.first_own_column;
      if (within < 0 || within >= own.column_step) continue;
#pragma unroll
      for (int index = 0; index < 2 * Down * Across; ++index) {
        const int i = index / Across;
        const int j = index % Across;
        keep(own.row + (i * own.row_step), first_column + within + (j * own.column_step),
             step_.sums[i / 2][j][(i % 2 * 2) + side]);
      }
    }
  }

 private:
  __device__ __forceinline__ void redo(const operand_box<item>& a, const operand_box<item>& b,
                                       const task_lines& own, const slab_source& slab) {
    const float* columns[Across];
#pragma unroll
    for (int j = 0; j < Across; ++j)
      columns[j] = b.source_line(own.unit, own.column + (j * own.column_step), slab.k);
#pragma unroll
    for (int i = 0; i < Down; ++i) {
      const auto row = [&](int index) {
        return a.source_line(own.unit, own.row + (index * own.row_step), slab.k);
      };
      redo_in_f64(step_.sums[i][0], {row(2 * i), row((2 * i) + 1)}, columns,
                  a.feed.strides[k_axis] / 4, b.feed.strides[k_axis] / 4, slab.depth);
    }
  }

  Step step_;
};

}  // namespace warpwright::detail::gemm::gpu

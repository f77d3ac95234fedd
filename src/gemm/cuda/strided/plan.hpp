#pragma once

#include <array>
#include <cstdint>

#include "gemm/cuda/job.hpp"

// The strided kernel reads operands of any strides where they lie, and fits its blocks to any
// shape. A block has a tile of C for each of its units, which are matrices of the batch or slabs of
// one matrix. All its threads load a box of units by lines by k of each operand, and store it in
// shared memory as the pack kernel would in global memory. Then its workers multiply from there.

namespace warpwright::detail::gemm::gpu {

inline constexpr int strided_threads = 256;

/// A thread loads runs of this many items along k.
WARPWRIGHT_HOST_DEVICE constexpr int run_items_of(std::size_t item_bytes) {
  return item_bytes == 8 ? 4 : 8;
}

/// A worker is a thread with `down` x `across` items of C, or a warp with as many tensor-core
/// results of 16 x 8.
struct worker_shape {
  bool is_warp;
  int down;
  int across;
  /// The most runs of each operand that a thread holds in its registers.
  int a_runs;
  int b_runs;

  constexpr int rows() const { return is_warp ? 16 * down : down; }
  constexpr int columns() const { return is_warp ? 8 * across : across; }
  constexpr int in_block() const { return is_warp ? strided_threads / 32 : strided_threads; }

  /// The blocks that a multiprocessor's registers are to hold.
  constexpr int resident(method how) const {
    if (how == method::bf16x6 && down > 1) return 1;
    return a_runs + b_runs <= 3 && how != method::bf16x6 ? 3 : 2;
  }
};

inline constexpr std::array worker_shapes{
    worker_shape{false, 1, 1, 4, 2}, worker_shape{false, 4, 4, 2, 2},
    worker_shape{true, 1, 1, 2, 1},  worker_shape{true, 1, 1, 4, 2},
    worker_shape{true, 1, 2, 4, 1},  worker_shape{true, 2, 2, 2, 2}};

/// The choices that a route makes for this kernel.
struct strided_shape {
  /// An index into `worker_shapes`.
  int worker = 0;
  /// The kernel computes the transpose of the job, and `rows` and `columns` are those of the
  /// transpose.
  bool transposes = false;
  int rows = 1;
  int columns = 1;
  int units = 1;
  /// If so, either the block has all the slabs of its piece of k and adds them, or each piece is a
  /// slab.
  bool units_are_slabs = false;
  /// If each piece is a slab and the units are not, a block goes through this many pieces.
  int rounds = 1;
  /// The items of k in a stage: a power of two, and at least one step of a worker.
  int depth = 16;
};

/// A run's coordinates in a box.
struct box_place {
  int unit;
  int line;
  int k;
};

/// How a block's threads share out the runs of an operand's box. Each coordinate is a field of the
/// bits of a run's number, and the axis with the shortest stride has the lowest bits.
struct box_layout {
  struct bit_field {
    int shift;
    int mask;

    WARPWRIGHT_HOST_DEVICE int of(int number) const { return number >> shift & mask; }
  };

  bit_field unit_bits;
  bit_field line_bits;
  /// It counts runs.
  bit_field k_bits;
  int runs;
  /// In bytes.
  std::int64_t unit_stride;
  std::int64_t line_stride;
  std::int64_t k_stride;
  /// In shared memory. `unit_pitch` is 0 if the units share one matrix.
  int unit_pitch;
  int line_pitch;
  int bytes;
  /// Every whole run can be loaded as vectors.
  bool takes_vectors;

  box_layout(const gemm_operand& source, const gemm_job& job, const strided_shape& shape,
             int lines);
};

/// How a block shares out its work and its shared memory.
struct block_layout {
  box_layout a;
  box_layout b;
  /// See `diagonal_share`.
  int share;
  int side_by_side;
  int tasks_down;
  int tasks_across;
  int tasks;
  /// The block adds up its units, which are slabs.
  bool adds_units;
  /// Where the totals of the current part lie, by unit, row and column, and then those of the
  /// earlier parts.
  int part_at;
  int earlier_at;
  int bytes;

  /// `job` is transposed already, if `shape` says so.
  block_layout(const gemm_job& job, const strided_shape& shape);

  /// Whether a block has enough threads, and they have enough registers.
  bool fits(const worker_shape& worker) const {
    return tasks <= worker.in_block() && a.runs <= worker.a_runs * strided_threads &&
           b.runs <= worker.b_runs * strided_threads;
  }
};

/// The job whose tiles are this kernel's blocks; see `tile_order`.
gemm_job in_whole_blocks(const gemm_job& job, const strided_shape& shape);

/// For `fma` on f32 or f64, `halves` and `bf16x6`. Warps can take f64 and `bf16x6` only on Hopper.
void multiply_strided(const context& ctx, const gemm_job& job, const strided_shape& shape);

}  // namespace warpwright::detail::gemm::gpu

#pragma once

#include <array>
#include <cstdint>

#include "gemm/cuda/job.hpp"
#include "gemm/cuda/short_divisor.hpp"

// The strided kernel reads operands of any strides where they lie, and fits its blocks to any
// shape. A block has a tile of C for each of its units, which are matrices of the batch or slabs of
// one matrix. It copies a box of units by lines by k of each operand into shared memory, and its
// workers multiply from there.

namespace warpwright::detail::gemm::gpu {

inline constexpr int strided_threads = 256;

/// A worker is a thread with `down` x `across` items of C, or a warp with as many tensor-core
/// results of 16 x 8.
struct worker_shape {
  bool is_warp;
  int down;
  int across;

  constexpr int rows() const { return is_warp ? 16 * down : down; }
  constexpr int columns() const { return is_warp ? 8 * across : across; }
  constexpr int in_block() const { return is_warp ? strided_threads / 32 : strided_threads; }

  /// The blocks that a multiprocessor's registers are to hold.
  constexpr int resident(method how, std::size_t item_bytes) const {
    const bool is_wide = how == method::bf16x6 || item_bytes == 8;
    if (!is_warp) return down * across == 1 || (across == 1 && !is_wide) ? 4 : 3 - int{is_wide};
    if (across == 4) return is_wide ? 1 : 2;
    return down == 1 ? 4 - int{is_wide} : 3 - int{is_wide};
  }
};

inline constexpr std::array worker_shapes{worker_shape{false, 1, 1}, worker_shape{false, 4, 1},
                                          worker_shape{false, 4, 4}, worker_shape{true, 1, 1},
                                          worker_shape{true, 2, 1},  worker_shape{true, 2, 2},
                                          worker_shape{true, 2, 4}};

/// Where a tile is smaller than a warp's, several units lie along the diagonal of each tensor-core
/// result. Each has this many of every 8 rows and columns.
constexpr int diagonal_share(const worker_shape& worker, int rows, int columns) {
  if (!worker.is_warp) return 8;
  return smaller(larger(divide_up(rows, 2 * worker.down), divide_up(columns, worker.across)), 8);
}

/// The most stages that can be in flight.
inline constexpr int max_ahead = 3;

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
  /// If so, `units` is a power of two and at most a part's slabs.
  bool units_are_slabs = false;
  /// The items of k in a stage. It divides the slab, unless it is all of k.
  int depth = 1;
  int ahead = 1;
};

enum box_axis : std::uint8_t { unit_axis, line_axis, k_axis };

/// How an operand's box lies in a stage. The box is copied as runs of neighbouring bytes, in
/// aligned vectors. Each pitch equals its stride modulo a vector, so a run has the same alignment
/// in both memories, and the stage is a plain strided array whatever that alignment is. All are in
/// bytes.
struct box_layout {
  std::int64_t strides[3];
  int pitches[3];
  /// The stride of an axis that lies inside each run, else 0.
  int spans[3];
  /// How many runs there are along each axis.
  int runs[3];
  int run_bytes;
  /// Every run starts on a vector's boundary.
  bool aligned;
  int bytes;

  /// A box has `lines` of the operand's `all_lines`.
  box_layout(const gemm_operand& source, const gemm_job& job, const strided_shape& shape, int lines,
             int all_lines);

  int run_count() const { return runs[unit_axis] * runs[line_axis] * runs[k_axis]; }
  int run_vectors() const { return divide_up(run_bytes + (aligned ? 0 : 14), 16); }
  /// 2 to this power threads share a run.
  int lane_shift() const;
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
  /// A slab's sums are laid out as C is, so that they can be written along memory.
  bool rows_are_minor;
  int sums_pitch;
  int unit_sums;
  int stages;
  int sums_at;
  /// The totals of the current part, and those of the earlier parts.
  int part_at;
  int earlier_at;
  int bytes;

  /// `job` is transposed already, if `shape` says so.
  block_layout(const gemm_job& job, const strided_shape& shape);
};

gemm_job transposed(gemm_job job);

/// The job whose tiles are this kernel's blocks; see `tile_order`.
gemm_job in_whole_blocks(const gemm_job& job, const strided_shape& shape);

/// For `fma` on f32 or f64, `halves` and `bf16x6`. Warps can take f64 and `bf16x6` only on Hopper.
void multiply_strided(const context& ctx, const gemm_job& job, const strided_shape& shape);

}  // namespace warpwright::detail::gemm::gpu

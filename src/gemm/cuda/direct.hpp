#pragma once

#include <array>
#include <cstdint>

#include "gemm/cuda/job.hpp"

namespace warpwright::detail::gemm::gpu {

inline constexpr int direct_threads = 128;

/// A thread's items of C, and the items of k that it loads at a time.
struct direct_shape {
  int rows;
  int columns;
  int depth;

  friend bool operator==(const direct_shape&, const direct_shape&) = default;
};

/// The blocks that a multiprocessor is to hold. Given fewer registers than this allows, the
/// compiler would not have all of a thread's loads in flight at once.
constexpr int resident_direct_blocks(int rows, int columns, int depth, int item_bytes) {
  const int loads = item_bytes == 2 ? depth * 3 / 4 : depth * (rows + columns);
  return 512 /
         ((item_bytes == 2 ? 28 : 22) +
          ((loads + (rows * columns)) * larger(item_bytes / 4, 1) * (depth > 16 ? 3 : 2) / 2));
}

inline constexpr std::array direct_fma_shapes{direct_shape{1, 1, 8}, direct_shape{1, 1, 32},
                                              direct_shape{1, 4, 4}, direct_shape{4, 4, 4}};
/// For 16-bit products no deeper than this shape: a warp takes a run of blocks of 4 x 4 items.
inline constexpr direct_shape mma_blocks_shape{1, 1, 4};
inline constexpr int run_blocks = 32;
inline constexpr std::array direct_mma_shapes{mma_blocks_shape, direct_shape{2, 2, 16},
                                              direct_shape{2, 2, 32}, direct_shape{2, 2, 64}};

/// The direct kernels' tasks, which are a few items of C for `fma` and tensor-core results or runs
/// of blocks for `halves`.
struct direct_tasks {
  /// See `diagonal_share`.
  int share = 8;
  /// Whether a run of blocks goes down one matrix, rather than through the batch.
  bool runs_down = false;
  int across;
  int down;
  int batches;
  std::int64_t count;
  std::int64_t threads;

  direct_tasks(const gemm_job& job, const direct_shape& shape)
      : across(job.output.n), down(job.output.m), batches(job.batches) {
    if (job.how == method::halves && shape == mma_blocks_shape) {
      across = divide_up(across, shape.depth);
      down = divide_up(down, shape.depth);
      runs_down = down >= smaller(batches, run_blocks);
      int& cut = runs_down ? down : batches;
      cut = divide_up(cut, run_blocks);
    } else if (job.how == method::halves) {
      share = diagonal_share(down, across, 1, 1);
      across = divide_up(across, 8);
      down = divide_up(down, 16);
      batches = divide_up(batches, 8 / share);
    } else {
      across = divide_up(across, shape.columns);
      down = divide_up(down, shape.rows);
    }
    count = std::int64_t{across} * down * batches * job.outers;
    threads = count * (job.how == method::halves ? 32 : 1);
  }

  std::int64_t blocks() const { return divide_up<std::int64_t>(threads, direct_threads); }
};

/// A tensor core's result has more rows than columns.
inline gemm_job turned_for_direct(const gemm_job& job) {
  return job.how == method::halves && job.output.m <= 8 && job.output.n > job.output.m
             ? transposed(job)
             : job;
}

/// For `halves`, and for `fma` on f32 or f64. k must be at most one slab, and no array may span
/// 2^30 items.
void multiply_direct(const context& ctx, const gemm_job& given, const direct_shape& shape);

}  // namespace warpwright::detail::gemm::gpu

#pragma once

#include <cstdint>

#include <warpwright/context.hpp>
#include <warpwright/detail/core/arithmetic.hpp>

#include "gemm/product.hpp"
#include "gemm/summation.hpp"

// What the GPU's matrix kernels are given, and how each is launched.

namespace warpwright::detail::gemm::gpu {

/// A warp hands its sums to C in subtiles of this size, a column to each lane.
inline constexpr int subtile_rows = 16;
inline constexpr int subtile_columns = 32;

/// The items of k that the tiled tensor-core kernels take at a time. Slabs are multiples of it.
inline constexpr int k_block = 64;

/// How the inputs reach the multipliers.
enum class method : std::uint8_t {
  fma,     ///< As f32 or f64, in fused multiply-adds.
  halves,  ///< f16 or bf16 as they are, on tensor cores.
  tf32,    ///< f32 rounded to tf32.
  bf16x6,  ///< f32 split into three bf16, with the six largest of the nine products.
  f16x3,   ///< f32 scaled and split into two f16, with the three largest of the four products.
};

constexpr bool is_split(method how) { return how == method::bf16x6 || how == method::f16x3; }

/// The parts that an input item becomes.
WARPWRIGHT_HOST_DEVICE constexpr int parts_of(method how) {
  if (how == method::bf16x6) return 3;
  return how == method::f16x3 ? 2 : 1;
}

/// Where a kernel's sums go.
struct job_output {
  destination c;
  int m;
  int n;
  /// C is not read, and its rows can be written 16 bytes at a time.
  bool takes_vectors = false;
};

/// An f32 operand as it was before it was split, and the peaks that packing found; see `pack_task`.
struct unsplit_operand {
  gemm_operand items = {};
  const std::uint32_t* peaks = nullptr;
};

/// One launch's worth of a product: its tiles can be counted in an `int`.
struct gemm_job {
  gemm_operand a;
  gemm_operand b;
  int outers;
  int batches;
  std::int64_t k;
  method how;
  summation order;
  /// Split-K: k is cut into `pieces` of `piece_depth`, which is a slab's depth or a part's. Piece p
  /// of matrix i goes to matrix `i * pieces + p` of the output.
  int pieces;
  std::int64_t piece_depth;
  /// Instead, `wgmma_kernel` adds the pieces itself, in a cluster.
  bool joins_pieces;
  job_output output;
  bool mirrored;
  grouping groups = {};
  /// If the offsets cut k, this job is for the groups whose depths lie in this range.
  std::int64_t least_group_depth = 0;
  std::int64_t most_group_depth = 0;
  unsplit_operand unsplit_a = {};
  unsplit_operand unsplit_b = {};
};

/// The same items of C, computed as its transpose.
inline gemm_job transposed(gemm_job job) {
  std::swap(job.a, job.b);
  std::swap(job.output.m, job.output.n);
  job.output.c.transpose();
  job.mirrored = !job.mirrored;
  return job;
}

/// Where a matrix is smaller than a warp's `down` x `across` tensor-core results, several matrices
/// lie along the diagonal of each result. Each has this many of every 8 rows and columns.
constexpr int diagonal_share(int rows, int columns, int down, int across) {
  return smaller(larger(divide_up(rows, 2 * down), divide_up(columns, across)), 8);
}

/// The distinct matrices of an operand, which a packed copy holds one after another.
struct matrix_counts {
  std::int64_t outers;
  std::int64_t batches;

  WARPWRIGHT_HOST_DEVICE matrix_counts(const gemm_operand& source, std::int64_t all_outers,
                                       std::int64_t all_batches)
      : outers(source.outer_stride == 0 ? 1 : all_outers),
        batches(source.batch_stride == 0 ? 1 : all_batches) {}

  WARPWRIGHT_HOST_DEVICE std::int64_t total() const { return outers * batches; }
  WARPWRIGHT_HOST_DEVICE std::int64_t index_of(int outer, int batch) const {
    return ((outers > 1 ? outer : 0) * batches) + (batches > 1 ? batch : 0);
  }
};

/// An operand's contiguous axis: k, or the m of A or n of B. It is `none` unless 16-byte copies can
/// fetch the operand.
enum class major_order : std::uint8_t { none, k_major, mn_major };
major_order major_order_of(const gemm_operand& source, std::int64_t lines, std::int64_t k);

/// Whether neighbouring threads should read an operand along k, rather than across its lines.
WARPWRIGHT_HOST_DEVICE inline bool runs_along_k(const gemm_operand& source) {
  const auto gap = [](std::int64_t stride) {
    return static_cast<std::uint64_t>(larger(stride, -stride)) - 1;
  };
  return gap(source.k_stride) <= gap(source.line_stride);  // A stride of 0 counts as the longest.
}

/// Both operands must be K-major. For `halves` they may be MN-major too, and must be if offsets cut
/// k.
void multiply_by_wgmma(const context& ctx, const gemm_job& job, const gemm_tile& tile);
/// For `halves`; each operand must be K-major or MN-major. `tile` is one of `mma_tiles`.
void multiply_by_mma(const context& ctx, const gemm_job& job, const gemm_tile& tile);
/// `tile` is one of `f32_tiles` or `f64_tiles`.
void multiply_by_fma(const context& ctx, const gemm_job& job, const gemm_tile& tile);
/// With the bits of `multiply_by_fma`, on Hopper. `tile` is one of `f64_mma_tiles`.
void multiply_by_f64_mma(const context& ctx, const gemm_job& job, const gemm_tile& tile);

/// For `bf16x6` in pieces of one slab, with at most 8 rows or columns.
void multiply_thin(const context& ctx, const gemm_job& given);
/// For `bf16x6` and a C of one item, whose pieces are parts.
void multiply_vectors(const context& ctx, const gemm_job& job);

/// Adds up the pieces that `job` has left in its output, which has no gaps, and finishes `output`.
void reduce_split_k(const context& ctx, const gemm_job& job, const job_output& output);

}  // namespace warpwright::detail::gemm::gpu

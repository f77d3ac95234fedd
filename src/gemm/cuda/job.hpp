#pragma once

#include <cstdint>

#include <warpwright/context.hpp>
#include <warpwright/detail/core/arithmetic.hpp>

#include "gemm/product.hpp"

// What the GPU's matrix kernels are given, and how each is launched.

namespace warpwright::detail::gemm::gpu {

/// A warp hands its sums to C in subtiles of this size, a column to each lane.
inline constexpr int subtile_rows = 16;
inline constexpr int subtile_columns = 32;

/// The items of k that tensor-core kernels take at a time. Split-K parts are multiples of it.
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

/// The pieces that an input item becomes.
WARPWRIGHT_HOST_DEVICE constexpr int parts_of(method how) {
  if (how == method::bf16x6) return 3;
  return how == method::f16x3 ? 2 : 1;
}

/// `bf16x6` scales its inputs by 2 to this power, which makes the last bit of the least f32 a
/// normal bf16. So subnormals split exactly, and no product that matters underflows.
inline constexpr int bf16x6_scale = 23;
/// `f16x3` scales its second part by 2 to this power, up to the size of its first.
inline constexpr int f16x3_low_scale = 11;

struct subtile_place {
  int batch;
  int row;
  int column;
};

/// For each column of a subtile, a bit for each row that must be recomputed.
struct marked_subtile {
  subtile_place place;
  std::uint16_t marks[subtile_columns];
};

/// How to get final sums from an f32 product whose inputs were split into 16-bit parts, or that
/// used split-K. An infinity, a NaN or an overflow leaves a sum that is not finite, and that may
/// differ from the result of one fused multiply-add chain. Such an item of C is left as it was, and
/// marked to be recomputed.
struct split_output {
  /// A list with room for every subtile, and its length, which the first kernel clears. `marked` is
  /// null if the sums are already final.
  marked_subtile* marked = nullptr;
  std::uint32_t* marked_count = nullptr;
  float scale = 1;
  /// `f16x3` uses these instead of `scale`: the bits of the largest finite magnitude in each row of
  /// A and each column of B.
  const std::uint32_t* row_peaks = nullptr;
  const std::uint32_t* column_peaks = nullptr;
  /// From one matrix's peaks to the next's.
  int row_peak_step = 0;
  int column_peak_step = 0;
};

/// Where a kernel's sums go.
struct job_output {
  destination c;
  int m;
  int n;
  split_output split = {};
  /// C is not read, and its rows can be written 16 bytes at a time.
  bool takes_vectors = false;
};

/// One launch's worth of a product: its tiles can be counted in an `int`.
struct gemm_job {
  gemm_operand a;
  gemm_operand b;
  int batches;
  /// The depth in items of `a` and `b`, counting each part of a split item as an item.
  std::int64_t k;
  /// Split-K: the sum over k is cut into `k_parts` of `split_k_depth`. Part s of matrix i goes to
  /// matrix `i * k_parts + s` of the output.
  int k_parts;
  std::int64_t split_k_depth;
  job_output output;
  bool mirrored;
};

/// The matrices of an operand that a batch of this size has.
inline std::int64_t matrices_of(const gemm_operand& source, std::int64_t batches) {
  return source.batch_stride == 0 ? 1 : batches;
}

/// An operand's contiguous axis: k, or the m of A or n of B. It is `none` unless 16-byte copies can
/// fetch the operand.
enum class major_order : std::uint8_t { none, k_major, mn_major };
major_order major_order_of(const gemm_operand& source, std::int64_t lines, std::int64_t k);

/// Whether this build has Hopper's own kernels and the device can run them.
bool runs_wgmma(int device);

/// Both operands must be K-major. For `halves` they may be MN-major too.
void multiply_by_wgmma(const context& ctx, const gemm_job& job, method how,
                       const gemm_tile& wanted);
/// For `halves`; each operand must be K-major or MN-major.
void multiply_by_mma(const context& ctx, const gemm_job& job, const gemm_tile& wanted);
/// For `halves` with one block of k at most, and a few hundred rows and columns.
void multiply_tiny(const context& ctx, const gemm_job& job);
/// For `bf16x6` with only A packed. `job.k` counts the parts of A's split items, and `b_depth` is
/// B's depth, unsplit.
void multiply_thin(const context& ctx, const gemm_job& job, std::int64_t b_depth);
void multiply_by_fma(const context& ctx, const gemm_job& job, const gemm_tile& wanted);
/// As `multiply_by_fma`, for f64 on tensor cores. The device must satisfy `runs_wgmma`.
void multiply_by_f64_mma(const context& ctx, const gemm_job& job, const gemm_tile& wanted);
/// The second pass over marked items, on the f32 operands.
void redo_marked(const context& ctx, const gemm_job& job);

/// Adds up the split-K parts that a job left in `sums`, in order, into `output`.
void reduce_split_k(const context& ctx, const destination& sums, int batches, int k_parts,
                    const job_output& output);

}  // namespace warpwright::detail::gemm::gpu

#pragma once

#include <cstdint>

#include "gemm/cuda/job.hpp"

// Copies of an operand in the form that a method multiplies: K-major, aligned, and padded with
// zeros to whole blocks of k. A method that splits items stores the parts side by side, for each
// block (`f16x3`) or each 16 items (`bf16x6`), so the pipeline fetches them as it would fetch a
// deeper product.

namespace warpwright::detail::gemm::gpu {

constexpr dtype packed_type(method how, dtype input) {
  if (how == method::bf16x6) return dtype::bf16;
  if (how == method::f16x3) return dtype::f16;
  return how == method::halves ? input : dtype::f32;
}

/// Items in a packed line.
constexpr std::int64_t packed_pitch(method how, std::int64_t k) {
  return round_up<std::int64_t>(k, k_block) * parts_of(how);
}

/// Packing works on tiles of this many lines by `k_block`.
inline constexpr int pack_lines = 64;

/// The peaks of one matrix. For `f16x3`, each line has the bits of its largest finite magnitude.
/// For `bf16x6`, each tile has whether it `may_overflow`, and the tiles are numbered along k first.
WARPWRIGHT_HOST_DEVICE constexpr std::int64_t peaks_in(method how, std::int64_t lines,
                                                       std::int64_t k) {
  if (how == method::f16x3) return lines;
  return how == method::bf16x6
             ? divide_up<std::int64_t>(lines, pack_lines) * divide_up<std::int64_t>(k, k_block)
             : 0;
}

struct pack_task {
  gemm_operand source;
  /// With no outers if there is nothing to do.
  matrix_counts matrices;
  int lines;
  void* packed;
  std::uint32_t* peaks;
};

void pack_operands(const context& ctx, method how, std::int64_t k, const pack_task& a,
                   const pack_task& b);

}  // namespace warpwright::detail::gemm::gpu

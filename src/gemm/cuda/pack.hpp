#pragma once

#include <cstdint>

#include "gemm/cuda/job.hpp"

// Copies of an operand in the form that a method multiplies: K-major, aligned, and padded with
// zeros to whole blocks of k. A method that splits items stores the parts of each block side by
// side, so the pipeline fetches them as it would fetch a deeper product.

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

struct pack_task {
  gemm_operand source;
  /// 0 for nothing to do.
  int batches;
  int lines;
  void* packed;
  /// For `f16x3`, a word for each line; see `split_output`.
  std::uint32_t* peaks;
};

/// A method that splits items also clears `*marked_count`.
void pack_operands(const context& ctx, method how, std::int64_t k, const pack_task& a,
                   const pack_task& b, std::uint32_t* marked_count);

}  // namespace warpwright::detail::gemm::gpu

#pragma once

#include <optional>

#include <warpwright/gemm.hpp>

#include "cli/bench/peers/reduce.hpp"

namespace warpwright::cli::peers {

/// `c = a * b` on one matrix each, with no gaps. `c` is row-major.
struct gemm_operands {
  array_view a;
  array_view b;
  output_view c;

  int m() const { return static_cast<int>(c.layout.extent(0)); }
  int n() const { return static_cast<int>(c.layout.extent(1)); }
  int k() const { return static_cast<int>(a.layout.extent(1)); }
  bool a_transposed() const { return a.layout.stride(1) != 1; }
  bool b_transposed() const { return b.layout.stride(1) != 1; }
  int lda() const { return a_transposed() ? m() : k(); }
  int ldb() const { return b_transposed() ? k() : n(); }
};

enum class cublas_call : std::uint8_t {
  usual,  ///< `cublasSgemm`, `cublasDgemm`, or for 16 bits `cublasGemmEx` with f32 sums.
  hgemm,  ///< f16 sums.
  tf32,
};

// These libraries are large, so they are loaded when first wanted. Without one there is no peer.

std::optional<peer> cublas_gemm(const context& ctx, const gemm_operands& operands,
                                cublas_call call);

/// For f32 and f64, on the context's number of threads.
std::optional<peer> openblas_gemm(const context& ctx, const gemm_operands& operands);

}  // namespace warpwright::cli::peers

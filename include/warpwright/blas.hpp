#pragma once

#include <warpwright/detail/core/api.hpp>
#if __cplusplus >= 202002L

// Matrix multiply in BLAS's argument order, on column-major matrices in the context's memory.

#include <cstdint>

#include <warpwright/gemm.hpp>

namespace warpwright {

enum class transpose : std::uint8_t { no, yes };

namespace detail {

/// The layout of a batch of matrices given by BLAS's arguments. Each matrix is `rows` x `columns`
/// once the transpose `turned` is applied.
WARPWRIGHT_API layout blas_layout(std::string_view matrix, transpose turned, std::int64_t rows,
                                  std::int64_t columns, std::int64_t leading,
                                  std::int64_t batch_stride, std::int64_t batches);

/// Reads `*alpha` or `*beta`.
WARPWRIGHT_API double blas_scalar(std::string_view argument, const void* value, dtype type);

}  // namespace detail

/// As `cublasSgemmStridedBatched` and its kin. `alpha` and `beta` point to CPU memory, and take the
/// place of those in `options`.
template <number Scalar, number Input, number Output>
void gemm_strided_batched(const context& ctx, transpose transa, transpose transb, std::int64_t m,
                          std::int64_t n, std::int64_t k, const Scalar* alpha, const Input* a,
                          std::int64_t lda, std::int64_t stride_a, const Input* b, std::int64_t ldb,
                          std::int64_t stride_b, const Scalar* beta, Output* c, std::int64_t ldc,
                          std::int64_t stride_c, std::int64_t batches, gemm_options options = {}) {
  using detail::blas_layout;
  options.alpha = detail::blas_scalar("alpha", alpha, dtype_of<Scalar>);
  options.beta = detail::blas_scalar("beta", beta, dtype_of<Scalar>);
  const device_kind where = ctx.kind();
  gemm(ctx, {a, dtype_of<Input>, blas_layout("a", transa, m, k, lda, stride_a, batches), where},
       {b, dtype_of<Input>, blas_layout("b", transb, k, n, ldb, stride_b, batches), where},
       {c, dtype_of<Output>, blas_layout("c", transpose::no, m, n, ldc, stride_c, batches), where},
       options);
}

/// As `cublasSgemm`, `cublasDgemm` and `cublasHgemm`.
template <number Scalar, number Input, number Output>
void gemm(const context& ctx, transpose transa, transpose transb, std::int64_t m, std::int64_t n,
          std::int64_t k, const Scalar* alpha, const Input* a, std::int64_t lda, const Input* b,
          std::int64_t ldb, const Scalar* beta, Output* c, std::int64_t ldc,
          const gemm_options& options = {}) {
  gemm_strided_batched(ctx, transa, transb, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0,
                       1, options);
}

}  // namespace warpwright

#endif

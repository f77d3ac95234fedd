#include <cublas_v2.h>

#include <memory>
#include <string>

#include <warpwright/buffer.hpp>

#include "cli/bench/peers/dot.hpp"
#include "cli/bench/peers/gemm.hpp"
#include "cli/bench/peers/shared_library.hpp"

namespace warpwright::cli::peers {
namespace {

/// What NVIDIA advises for Hopper.
constexpr std::size_t workspace_bytes = std::size_t{32} << 20;

/// The header overloads this name.
using gemm_ex = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                               const void*, const void*, cudaDataType, int, const void*,
                               cudaDataType, int, const void*, void*, cudaDataType, int,
                               cublasComputeType_t, cublasGemmAlgo_t);

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error("cuBLAS failed with status " + std::to_string(status));
}

const shared_library& cublas_library() {
  static const shared_library library("libcublas.so." + std::to_string(CUBLAS_VER_MAJOR));
  return library;
}

/// A handle on the context's stream, with its workspace.
struct cublas_handle {
  buffer workspace;
  std::shared_ptr<cublasContext> handle;

  cublas_handle(const shared_library& library, const context& ctx)
      : workspace(ctx, workspace_bytes) {
    cublasHandle_t made = nullptr;
    check(library.find<decltype(cublasCreate_v2)>("cublasCreate_v2")(&made));
    handle.reset(made, library.find<decltype(cublasDestroy_v2)>("cublasDestroy_v2"));
    check(library.find<decltype(cublasSetStream_v2)>("cublasSetStream_v2")(made, ctx.stream()));
    check(library.find<decltype(cublasSetWorkspace_v2)>("cublasSetWorkspace_v2")(
        made, workspace.data(), workspace.bytes()));
  }
};

cublasOperation_t operation(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

// cuBLAS is column-major, so each of these computes the transpose of C from those of B and A.

template <class T, class Function>
std::function<void()> typed_call(Function* gemm, const std::shared_ptr<cublas_handle>& owner,
                                 const gemm_operands& on) {
  return [=] {
    const T one = 1.0F;
    const T zero = 0.0F;
    check(gemm(owner->handle.get(), operation(on.b_transposed()), operation(on.a_transposed()),
               on.n(), on.m(), on.k(), &one, static_cast<const T*>(on.b.data), on.ldb(),
               static_cast<const T*>(on.a.data), on.lda(), &zero, static_cast<T*>(on.c.data),
               on.n()));
  };
}

std::function<void()> extended_call(gemm_ex* gemm, const std::shared_ptr<cublas_handle>& owner,
                                    const gemm_operands& on, cudaDataType type,
                                    cublasComputeType_t sums) {
  return [=] {
    const float one = 1;
    const float zero = 0;
    check(gemm(owner->handle.get(), operation(on.b_transposed()), operation(on.a_transposed()),
               on.n(), on.m(), on.k(), &one, on.b.data, type, on.ldb(), on.a.data, type, on.lda(),
               &zero, on.c.data, type, on.n(), sums, CUBLAS_GEMM_DEFAULT));
  };
}

template <class T, class Function>
std::function<void()> dot_call(Function* dot, const std::shared_ptr<cublas_handle>& owner,
                               const dot_operands& on) {
  return [=] {
    check(dot(owner->handle.get(), on.n(), static_cast<const T*>(on.a.data), 1,
              static_cast<const T*>(on.b.data), 1, static_cast<T*>(on.result.data)));
  };
}

}  // namespace

std::optional<peer> cublas_dot(const context& ctx, const dot_operands& operands) {
  if (!operands.suit_blas()) return std::nullopt;
  const shared_library& library = cublas_library();
  if (!library.loaded()) return std::nullopt;
  const auto owner = std::make_shared<cublas_handle>(library, ctx);
  // The result stays on the GPU, as ours does, so that the call does not wait.
  check(library.find<decltype(cublasSetPointerMode_v2)>("cublasSetPointerMode_v2")(
      owner->handle.get(), CUBLAS_POINTER_MODE_DEVICE));
  if (operands.a.type == dtype::f32)
    return peer{
        "cublasSdot",
        dot_call<float>(library.find<decltype(cublasSdot_v2)>("cublasSdot_v2"), owner, operands)};
  return peer{"cublasDdot", dot_call<double>(library.find<decltype(cublasDdot_v2)>("cublasDdot_v2"),
                                             owner, operands)};
}

std::optional<peer> cublas_gemm(const context& ctx, const gemm_operands& operands,
                                cublas_call call) {
  const shared_library& library = cublas_library();
  if (!library.loaded()) return std::nullopt;
  const auto owner = std::make_shared<cublas_handle>(library, ctx);
  const auto extended = [&](cudaDataType type, cublasComputeType_t sums) {
    return extended_call(library.find<gemm_ex>("cublasGemmEx"), owner, operands, type, sums);
  };
  const dtype type = operands.a.type;
  if (call == cublas_call::tf32)
    return peer{"cublasGemmEx TF32", extended(CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32)};
  if (call == cublas_call::hgemm)
    return peer{
        "cublasHgemm",
        typed_call<__half>(library.find<decltype(cublasHgemm)>("cublasHgemm"), owner, operands)};
  if (type == dtype::f32)
    return peer{"cublasSgemm",
                typed_call<float>(library.find<decltype(cublasSgemm_v2)>("cublasSgemm_v2"), owner,
                                  operands)};
  if (type == dtype::f64)
    return peer{"cublasDgemm",
                typed_call<double>(library.find<decltype(cublasDgemm_v2)>("cublasDgemm_v2"), owner,
                                   operands)};
  return peer{"cublasGemmEx",
              extended(type == dtype::f16 ? CUDA_R_16F : CUDA_R_16BF, CUBLAS_COMPUTE_32F)};
}

}  // namespace warpwright::cli::peers

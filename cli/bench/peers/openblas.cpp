#include <cstdlib>

#include "cli/bench/peers/dot.hpp"
#include "cli/bench/peers/gemm.hpp"
#include "cli/bench/peers/shared_library.hpp"

namespace warpwright::cli::peers {
namespace {

/// CBLAS's values.
constexpr int row_major = 101;
constexpr int plain = 111;
constexpr int transposed = 112;

/// OpenBLAS goes by model numbers, and runs SSE code on a CPU that is newer than it is.
void name_the_kernel() {
#ifdef __x86_64__
  const char* kernel = __builtin_cpu_is("amd") ? "Zen" : "Haswell";
  if (__builtin_cpu_supports("avx512vl")) kernel = "SkylakeX";
  if (__builtin_cpu_supports("avx2")) setenv("OPENBLAS_CORETYPE", kernel, /*replace=*/0);
#endif
}

const shared_library& openblas_library() {
  static const shared_library library = [] {
    name_the_kernel();
    return shared_library("libopenblas.so.0");
  }();
  return library;
}

template <class T>
std::function<void()> call(const shared_library& library, const char* name,
                           const gemm_operands& on) {
  const auto gemm = library.find<void(int, int, int, int, int, int, T, const void*, int,
                                      const void*, int, T, void*, int)>(name);
  return [gemm, on] {
    gemm(row_major, on.a_transposed() ? transposed : plain, on.b_transposed() ? transposed : plain,
         on.m(), on.n(), on.k(), 1, on.a.data, on.lda(), on.b.data, on.ldb(), 0, on.c.data, on.n());
  };
}

template <class T>
std::function<void()> call(const shared_library& library, const char* name,
                           const dot_operands& on) {
  const auto dot = library.find<T(int, const void*, int, const void*, int)>(name);
  return [dot, on] { *static_cast<T*>(on.result.data) = dot(on.n(), on.a.data, 1, on.b.data, 1); };
}

/// Calls `f32_name` or `f64_name`, on the context's number of threads.
template <class Operands>
std::optional<peer> peer_for(const context& ctx, const Operands& operands, const char* f32_name,
                             const char* f64_name) {
  const shared_library& library = openblas_library();
  if (!library.loaded()) return std::nullopt;
  library.find<void(int)>("openblas_set_num_threads")(ctx.threads());
  return peer{std::string("OpenBLAS ") + library.find<char*()>("openblas_get_corename")(),
              operands.a.type == dtype::f32 ? call<float>(library, f32_name, operands)
                                            : call<double>(library, f64_name, operands)};
}

}  // namespace

std::optional<peer> openblas_gemm(const context& ctx, const gemm_operands& operands) {
  if (size_of(operands.a.type) == 2) return std::nullopt;
  return peer_for(ctx, operands, "cblas_sgemm", "cblas_dgemm");
}

std::optional<peer> openblas_dot(const context& ctx, const dot_operands& operands) {
  if (!operands.suit_blas()) return std::nullopt;
  return peer_for(ctx, operands, "cblas_sdot", "cblas_ddot");
}

}  // namespace warpwright::cli::peers

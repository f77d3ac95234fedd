#include <cstdlib>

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

}  // namespace

std::optional<peer> openblas_gemm(const context& ctx, const gemm_operands& operands) {
  if (size_of(operands.a.type) == 2) return std::nullopt;
  static const shared_library library = [] {
    name_the_kernel();
    return shared_library("libopenblas.so.0");
  }();
  if (!library.loaded()) return std::nullopt;
  library.find<void(int)>("openblas_set_num_threads")(ctx.threads());
  return peer{std::string("OpenBLAS ") + library.find<char*()>("openblas_get_corename")(),
              operands.a.type == dtype::f32 ? call<float>(library, "cblas_sgemm", operands)
                                            : call<double>(library, "cblas_dgemm", operands)};
}

}  // namespace warpwright::cli::peers

#include <warpwright/detail/core/trace.hpp>
#include <warpwright/gemm.hpp>

#include "core/backend.hpp"
#include "core/cpu/float_environment.hpp"
#include "core/text.hpp"
#include "gemm/product.hpp"

namespace warpwright {

std::string_view name(precision mode) {
  return detail::name_from("precision", mode, {"full", "ieee", "f16x3", "tf32"});
}

namespace {

template <class Checked>
void multiply(const context& ctx, const Checked& checked, const gemm_options& options) {
  if constexpr (detail::with_cuda) {
    if (ctx.kind() == device_kind::cuda) return detail::gemm::gpu::multiply(ctx, checked, options);
  }
  detail::gemm::cpu::multiply(ctx, checked, options.precision);
}

bool leaves_c_alone(const detail::gemm::product& whole, const output_view& c) {
  return c.layout.size() == 0 ||
         (whole.k == 0 && whole.c.beta == 1 && whole.c.bias.data == nullptr);
}

}  // namespace

void gemm(const context& ctx, const array_view& a, const array_view& b, const output_view& c,
          const gemm_options& options) {
  const detail::profiler_range range("gemm");
  // A subnormal alpha or beta must not compare equal to zero, nor be flushed on its way to a
  // kernel.
  const detail::default_float_environment environment;
  const auto stack = detail::gemm::checked_products(ctx, a, b, c, options);
  if (!leaves_c_alone(stack.first, c)) multiply(ctx, stack, options);
}

void grouped_gemm(const context& ctx, const array_view& a, const array_view& b,
                  const array_view& offsets, const output_view& c, const gemm_options& options) {
  const detail::profiler_range range("grouped_gemm");
  const detail::default_float_environment environment;
  const auto grouped = detail::gemm::checked_groups(ctx, a, b, offsets, c, options);
  if (grouped.whole.batches > 0 && !leaves_c_alone(grouped.whole, c))
    multiply(ctx, grouped, options);
}

}  // namespace warpwright

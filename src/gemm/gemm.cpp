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

void gemm(const context& ctx, const array_view& a, const array_view& b, const output_view& c,
          const gemm_options& options) {
  const detail::profiler_range range("gemm");
  // A subnormal alpha or beta must not compare equal to zero, nor be flushed on its way to a
  // kernel.
  const detail::default_float_environment environment;
  const auto stack = detail::gemm::checked_products(ctx, a, b, c, options);
  if (c.layout.size() == 0 || (stack.first.k == 0 && stack.first.c.beta == 1)) return;
  if constexpr (detail::with_cuda) {
    if (ctx.kind() == device_kind::cuda) {
      for (std::int64_t index = 0; index < stack.count(); ++index)
        detail::gemm::gpu::multiply(ctx, stack[index], options);
      return;
    }
  }
  detail::gemm::cpu::multiply(ctx, stack, options.precision);
}

}  // namespace warpwright

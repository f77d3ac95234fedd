// Chooses the fold of a built-in reduction.

#include <warpwright/detail/core/runtime.cuh>

#include "reduce/cuda/exact_slices.cuh"
#include "reduce/cuda/folds.hpp"
#include "reduce/ordering.hpp"

namespace warpwright::detail::reduce::gpu {

void reduce_slices(const context& ctx, std::string_view title, const slicing& slices,
                   const result_array& results) {
  const device_scope scope(ctx.device());
  if (results.holds_states) return write_states(ctx, title, slices, results);
  const fold_call call{ctx, title, slices, results};
  if (is_extremum(results.operation)) return pick_extrema(call);
  const exact::moments needed = exact::moments_for(results.operation, slices.has(factors_role));
  if (is_float(slices.type)) {
    if (gathers_line(slices) && size_of(slices.type) >= 4) return sum_gathered_products(call);
    const bool is_one_sum = needed == exact::moments::sum ||
                            (needed == exact::moments::squares && slices.type != dtype::f64);
    return is_one_sum ? sum_floats(call) : sum_moments(call);
  }
  if (needed == exact::moments::sum || !is_float(results.type)) return sum_integers(call);
  sum_moments(call);
}

}  // namespace warpwright::detail::reduce::gpu

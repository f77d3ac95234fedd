#include <warpwright/segmented_reduce.hpp>

#include <cmath>
#include <limits>

#include <warpwright/detail/core/checks.hpp>
#include <warpwright/detail/core/trace.hpp>

#include "core/backend.hpp"
#include "core/text.hpp"
#include "reduce/segmented/call.hpp"
#include "reduce/tensor_core/call.hpp"
#include "reduce/whole/call.hpp"

namespace warpwright {
namespace {

using detail::text;
using detail::segmented::reducer_kind;

long double usual_fill(op operation, dtype type) {
  if (type == dtype::boolean) return operation == op::min ? 1 : 0;
  if (detail::reduce::gives_index(operation)) return -1;
  if (operation == op::mean || operation == op::var)
    return std::numeric_limits<long double>::quiet_NaN();
  if (operation != op::min && operation != op::max) return 0;
  return dispatch(type, [&]<class T>() -> long double {
    if constexpr (detail::floating<T>) {
      return operation == op::min ? HUGE_VALL : -HUGE_VALL;
    } else {
      return operation == op::min ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
    }
  });
}

/// Rounds once, to nearest-even. The steps in floating point are exact, so the caller's rounding
/// mode plays no part.
std::uint64_t nearest_bits(detail::float_format format, long double value) {
  if (std::isnan(value)) return format.nan();
  const std::uint64_t sign = std::signbit(value) ? format.sign_bit() : 0;
  if (std::isinf(value)) return sign | format.infinity();
  int exponent = 0;
  const long double scaled = std::ldexp(std::frexp(std::abs(value), &exponent), 64);
  const bool more = std::trunc(scaled) != scaled;  // Where a long double has over 64 bits.
  return sign | format.round(static_cast<std::uint64_t>(scaled), exponent - 64, more);
}

std::uint64_t fill_bits(op operation, dtype type, long double fill) {
  if (type == dtype::boolean) return fill != 0 ? 1 : 0;
  return dispatch(type, [&]<class T>() -> std::uint64_t {
    if constexpr (detail::floating<T>) {
      return nearest_bits(detail::format_of<T>(), fill);
    } else {
      if (std::trunc(fill) != fill || fill < std::numeric_limits<T>::min() ||
          fill > std::numeric_limits<T>::max()) {
        throw argument_error(name(operation),
                             text("fill is ", fill, ", which ", name(type), " cannot hold"));
      }
      return static_cast<std::uint64_t>(static_cast<T>(fill));
    }
  });
}

template <reducer_kind Kind>
void run_on_device(const detail::segmented::segmented_call& call) {
  if constexpr (detail::with_cuda) {
    if (call.ctx.kind() == device_kind::cuda)
      return detail::segmented::gpu::reduce_segments<Kind>(call);
  }
  detail::segmented::cpu::reduce_segments<Kind>(call);
}

}  // namespace

void segmented_reduce(const context& ctx, const array_view& input, const segments& cut,
                      const output_view& output, op operation, const segmented_options& options) {
  const std::string_view title = name(operation);
  const detail::profiler_range range(title);
  detail::reduce::check_dtypes(operation, input.type, output.type);
  detail::check_options(
      title, {.strategy = options.strategy, .threads = options.threads, .ddof = options.ddof});
  const dtype filled =
      detail::reduce::is_extremum(operation) ? result_dtype(operation, input.type) : output.type;
  const detail::segmented::segmented_call call{
      .ctx = ctx,
      .grid = detail::segmented::checked_slices(ctx, title, detail::operand_of(input), cut,
                                                detail::operand_of(output), result_size(operation)),
      .output = {.data = output.data,
                 // An exact sum meets `plain_sum`'s error bound, and here it is no slower.
                 .operation = operation == op::plain_sum ? op::sum : operation,
                 .input = input.type,
                 .type = output.type,
                 .input_bytes = static_cast<int>(size_of(input.type)),
                 .item_bytes = static_cast<int>(size_of(output.type)),
                 .ddof = options.ddof,
                 .fill = fill_bits(operation, filled,
                                   options.fill.value_or(usual_fill(operation, filled)))}};
  if (detail::reduce::is_extremum(operation) && !cut.offsets && call.grid.rows == 0 &&
      !options.fill) {
    throw argument_error(
        title, "the axis is empty, so it has no least or greatest item; give a fill for that case");
  }

  if (detail::tensor_core::wants_tensor_cores(title, options.strategy, options.threads)) {
    detail::tensor_core::check_tensor_core_sum(title, operation, input.type,
                                               output.type == dtype::f32, options.threads);
    const detail::tensor_core::tensor_core_rows rows =
        detail::tensor_core::rows_for_tensor_cores(title, call.grid);
    if constexpr (detail::with_cuda) {
      if (ctx.kind() == device_kind::cuda && input.layout.size() > 0) {
        return detail::tensor_core::gpu::sum_on_tensor_cores(
            {ctx, title, input.type, rows, options.strategy, 0, options.threads},
            static_cast<float*>(output.data));
      }
    }
  }
  if (call.grid.results() == 0) return;
  switch (detail::segmented::kind_of(call.output)) {
    case reducer_kind::float_sum: return run_on_device<reducer_kind::float_sum>(call);
    case reducer_kind::moments: return run_on_device<reducer_kind::moments>(call);
    case reducer_kind::wrapping: return run_on_device<reducer_kind::wrapping>(call);
    case reducer_kind::best_item: return run_on_device<reducer_kind::best_item>(call);
    case reducer_kind::best_index: return run_on_device<reducer_kind::best_index>(call);
  }
}

}  // namespace warpwright

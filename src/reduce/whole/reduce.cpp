#include <warpwright/reduce.hpp>

#include <array>
#include <cstring>

#include <warpwright/detail/core/checks.hpp>
#include <warpwright/detail/core/trace.hpp>

#include "core/backend.hpp"
#include "core/text.hpp"
#include "reduce/ordering.hpp"
#include "reduce/tensor_core/call.hpp"
#include "reduce/whole/call.hpp"

namespace warpwright {
using detail::text;
using detail::reduce::method;

void detail::reduce::check_dtypes(op operation, dtype input, dtype output) {
  const auto require = [&](bool met, std::string_view wanted) {
    if (met) return;
    throw argument_error(warpwright::name(operation),
                         text("output is ", warpwright::name(output), "; for ",
                              warpwright::name(input), " input it must be ", wanted));
  };
  const bool sums =
      operation == op::sum || operation == op::sum_of_squares || operation == op::sum_and_squares;
  if (sums && !is_float(input)) {
    require(is_float(output) || size_of(output) == 8, "i64, u64 or a float type");
  } else if (sums || operation == op::mean || operation == op::var) {
    require(is_float(output), "a float type");
  } else if (operation == op::plain_sum && !is_float(input)) {
    throw argument_error(warpwright::name(operation),
                         text("input is ", warpwright::name(input), "; it must be a float type"));
  } else {
    require(stored_alike(output, result_dtype(operation, input)),
            warpwright::name(result_dtype(operation, input)));
  }
}

std::string_view name(op operation) {
  return detail::name_from("op", operation,
                           {"sum", "sum_of_squares", "sum_and_squares", "mean", "var", "min", "max",
                            "argmin", "argmax", "plain_sum"});
}

dtype result_dtype(op operation, dtype input) {
  if (operation == op::min || operation == op::max) return input;
  if (detail::reduce::gives_index(operation)) return dtype::i64;
  if (is_float(input)) return input == dtype::f64 ? dtype::f64 : dtype::f32;
  // As in NumPy, bools sum to a signed count.
  if (operation == op::sum)
    return is_unsigned(input) && input != dtype::boolean ? dtype::u64 : dtype::i64;
  return dtype::f64;
}

void reduce(const context& ctx, const array_view& input, const output_view& output, op operation,
            const reduce_options& options) {
  const detail::profiler_range range(name(operation));
  const detail::operand items = detail::operand_of(input);
  detail::check_reduction(ctx, name(operation), items, detail::operand_of(output),
                          result_size(operation), options);
  detail::reduce::check_dtypes(operation, input.type, output.type);
  if (uses_tensor_cores(options.strategy)) {
    detail::tensor_core::check_tensor_core_sum(name(operation), operation, input.type,
                                               output.type == dtype::f32, options.threads);
    const detail::tensor_core::tensor_core_rows whole = detail::tensor_core::rows_for_tensor_cores(
        name(operation), detail::in_row_major_order(items));
    if constexpr (detail::with_cuda) {
      if (ctx.kind() == device_kind::cuda && whole.length > 0) {
        return detail::tensor_core::gpu::sum_on_tensor_cores(
            {ctx, name(operation), input.type, whole, options.strategy, options.blocks,
             options.threads},
            static_cast<float*>(output.data));
      }
    }
    return run(detail::reduce::call_of(ctx, input, output, op::sum, {}));
  }

  const detail::reduce::reduce_call call =
      detail::reduce::call_of(ctx, input, output, operation, options);
  if (call.how == method::extremum && input.layout.size() == 0) {
    throw argument_error(name(operation), "input is empty, so it has no least or greatest item");
  }
  if (call.how == method::exact && options.strategy != strategy::automatic &&
      options.strategy != strategy::single_pass) {
    throw argument_error(name(operation),
                         text("an exact sum always takes a single pass, so strategy ",
                              name(options.strategy), " does not apply"));
  }
  run(call);
}

void reduce_to_host(const context& ctx, const array_view& input, const output_view& output,
                    op operation, const reduce_options& options) {
  if (ctx.kind() == device_kind::cpu) return reduce(ctx, input, output, operation, options);

  const std::int64_t results = result_size(operation);
  detail::check_operand(context::cpu(), name(operation), "output", detail::operand_of(output));
  detail::check_results(name(operation), detail::operand_of(output), results);
  detail::check_can_wait(ctx, name(operation));

  std::array<std::byte, 2 * sizeof(double)> values{};
  detail::backend& backend = *ctx.state().backend;
  const std::shared_ptr<void> staged = backend.borrow(name(operation), values.size());
  reduce(ctx, input, {staged.get(), output.type, results, ctx.kind()}, operation, options);
  if (ctx.state().measured_bytes) return;

  const auto item_bytes = static_cast<std::int64_t>(size_of(output.type));
  backend.copy(values.data(), staged.get(), results * item_bytes);
  backend.report_fault(name(operation));
  const std::int64_t stride = detail::in_row_major_order(detail::operand_of(output)).row_stride();
  for (std::int64_t i = 0; i < results; ++i) {
    std::memcpy(static_cast<std::byte*>(output.data) + (i * stride * item_bytes),
                &values[i * item_bytes], item_bytes);
  }
}

}  // namespace warpwright

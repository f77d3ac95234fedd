#include <warpwright/detail/core/trace.hpp>
#include <warpwright/scan.hpp>

#include "core/backend.hpp"
#include "core/text.hpp"
#include "reduce/tensor_core/call.hpp"
#include "scan/call.hpp"

namespace warpwright {
namespace {

using detail::text;

void check_dtypes(std::string_view title, op operation, dtype input, dtype output) {
  const auto require = [&](bool met, std::string_view wanted) {
    if (!met)
      throw argument_error(title, text("output is ", name(output), "; for ", name(input),
                                       " input it must be ", wanted));
  };
  if (operation == op::min || operation == op::max)
    return require(detail::stored_alike(output, input), name(input));
  if (operation != op::sum)
    throw argument_error(title,
                         text("operation is ", name(operation), "; it must be sum, min or max"));
  if (is_float(input)) {
    require(output == input || (is_float(output) && size_of(output) > size_of(input)),
            "the same or a wider float type");
  } else {
    require(!is_float(output) && size_of(output) >= size_of(input),
            "an integer type that is no narrower");
  }
}

void run(const context& ctx, const array_view& input, const segments* cut,
         const output_view& output, const scan_options& options) {
  const std::string_view title = detail::scan::scan_title(cut != nullptr);
  const detail::profiler_range range(title);
  check_dtypes(title, options.operation, input.type, output.type);
  detail::check_options(title, {.strategy = options.strategy, .threads = options.threads});
  const detail::scan::scan_call call{
      ctx,
      detail::scan::checked_scan(ctx, detail::operand_of(input), cut, detail::operand_of(output),
                                 options.exclusive, options.reverse, options.count),
      options.operation, input.type, output.type};

  std::optional<detail::tensor_core::tensor_core_rows> rows;
  if (detail::tensor_core::wants_tensor_cores(title, options.strategy, options.threads)) {
    if (options.count) throw argument_error(title, "the tensor-core strategies take no count");
    if (options.reverse) throw argument_error(title, "the tensor-core strategies cannot reverse");
    detail::tensor_core::check_tensor_core_sum(title, options.operation, input.type,
                                               output.type != dtype::f64, options.threads);
    rows = detail::tensor_core::rows_for_tensor_cores(title, call.task);
  }
  if constexpr (detail::with_cuda) {
    if (ctx.kind() == device_kind::cuda && rows && input.layout.size() > 0) {
      return detail::tensor_core::gpu::scan_on_tensor_cores(
          {ctx, title, input.type, *rows, options.strategy, 0, options.threads}, output,
          options.exclusive);
    }
    namespace gpu = detail::scan::gpu;
    if (ctx.kind() == device_kind::cuda)
      return call.sums_floats() ? gpu::scan_float_sums(call) : gpu::scan_with_reducer(call);
  }
  namespace cpu = detail::scan::cpu;
  call.sums_floats() ? cpu::scan_float_sums(call) : cpu::scan_with_reducer(call);
}

}  // namespace

dtype scan_dtype(op operation, dtype input) {
  return is_float(input) ? input : result_dtype(operation, input);
}

void scan(const context& ctx, const array_view& input, const output_view& output,
          const scan_options& options) {
  run(ctx, input, nullptr, output, options);
}

void segmented_scan(const context& ctx, const array_view& input, const segments& cut,
                    const output_view& output, const scan_options& options) {
  run(ctx, input, &cut, output, options);
}

}  // namespace warpwright

// Chooses the method of a whole-array reduction, and hands the call to its back end.

#include <warpwright/detail/core/trace.hpp>

#include "core/backend.hpp"
#include "core/text.hpp"
#include "reduce/ordering.hpp"
#include "reduce/whole/call.hpp"

namespace warpwright::detail::reduce {
namespace {

method choose_method(op operation, dtype output) {
  if (is_extremum(operation)) return method::extremum;
  const bool wraps = operation == op::sum && !is_float(output);
  return wraps || operation == op::plain_sum ? method::plain : method::exact;
}

}  // namespace

reduce_call call_of(const context& ctx, const array_view& input, const output_view& output,
                    op operation, const reduce_options& options) {
  const bool order_matters = gives_index(operation) || operation == op::plain_sum;
  const operand items = operand_of(input);
  return {.ctx = ctx,
          .operation = operation,
          .how = choose_method(operation, output.type),
          .type = input.type,
          .items = order_matters ? in_row_major_order(items) : in_memory_order(items),
          .output = output,
          .options = options};
}

void run(const reduce_call& call) {
  if constexpr (with_cuda) {
    if (call.ctx.kind() == device_kind::cuda) {
      if (call.how == method::exact) return gpu::reduce_exactly(call);
      if (call.how == method::extremum) return gpu::reduce_extremum(call);
      return gpu::sum_plainly(call);
    }
  }
  if (call.how == method::extremum) return cpu::reduce_extremum(call);
  if (call.operation == op::plain_sum) return cpu::sum_plainly(call);
  cpu::reduce_exactly(call);  // For integers, that is as quick as a sum that wraps.
}

void run_traced(const reduce_call& call) {
  trace_route(call.ctx, call.name(),
              {name_from("method", call.how, {"exact", "extremum", "plain"}),
               step_if(!call.items.contiguous(), "strided")});
  run(call);
}

}  // namespace warpwright::detail::reduce

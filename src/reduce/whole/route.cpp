// Chooses the method of a whole-array reduction, and hands the call to its back end.

#include <warpwright/detail/core/trace.hpp>

#include "core/backend.hpp"
#include "core/text.hpp"
#include "reduce/cpu/reduce.hpp"
#include "reduce/ordering.hpp"
#include "reduce/whole/call.hpp"
#include "reduce/whole/cpu/exact_blocks.hpp"

namespace warpwright::detail::reduce {
namespace {

method choose_method(op operation, dtype output) {
  if (is_extremum(operation)) return method::extremum;
  const bool wraps = operation == op::sum && !is_float(output);
  return wraps || operation == op::plain_sum ? method::plain : method::exact;
}

/// The CPU's superaccumulator takes a pair of sums in one pass, and short integers in narrow lanes.
bool suits_superaccumulator(const reduce_call& call) {
  if (call.how == method::extremum) return false;
  const bool has_short_integers = !is_float(call.type) && size_of(call.type) < 8;
  return call.outcome != exact::outcome_kind::rounded || call.operation == op::sum_and_squares ||
         call.items.count == 0 || (has_short_integers && call.items.count >= cpu::block_items);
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
  trace_route(call.ctx, call.name(),
              {name_from("method", call.how, {"exact", "extremum", "plain"}),
               step_if(!call.items.contiguous(), "strided")});
  if constexpr (with_cuda) {
    if (call.ctx.kind() == device_kind::cuda) {
      if (call.how == method::exact) return gpu::reduce_exactly(call);
      if (call.how == method::extremum) return gpu::reduce_extremum(call);
      return gpu::sum_plainly(call);
    }
  }
  if (call.operation == op::plain_sum) return cpu::sum_plainly(call);
  if (suits_superaccumulator(call))
    return cpu::sum_exactly(call.ctx, call.name(), call.type, call.items, call.exact());
  cpu::reduce_slices(call.ctx, {call.items, size_of(call.type)},
                     {call.operation, call.type, call.output.type, call.options.ddof},
                     call.output.data, 0);
}

}  // namespace warpwright::detail::reduce

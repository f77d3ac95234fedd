// Chooses the method of a whole-array reduction, and hands the call to its back end.

#include <warpwright/detail/core/trace.hpp>

#include "core/backend.hpp"
#include "core/text.hpp"
#include "reduce/cpu/exact.hpp"
#include "reduce/cpu/exact_blocks.hpp"
#include "reduce/ordering.hpp"
#include "reduce/whole/call.hpp"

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

/// The GPU's whole-array kernels are faster on contiguous items, but their squares slow down on
/// items of unlike sizes. Only they take a launch shape.
bool suits_whole_kernels(const reduce_call& call) {
  const reduce_options& options = call.options;
  if (call.outcome != exact::outcome_kind::rounded || call.operation == op::plain_sum ||
      call.items.count == 0 || options.strategy != strategy::automatic || options.blocks > 0 ||
      options.threads > 0)
    return true;
  const bool squares_floats = call.how == method::exact && is_float(call.type) &&
                              exact::moments_for(call.operation) != exact::moments::sum;
  // The whole-array kernel ends by searching for its best item, which a short call cannot hide.
  const bool is_short_search =
      gives_index(call.operation) && call.items.count <= (size_of(call.type) == 1 ? 1 << 18 : 8192);
  return !squares_floats && !is_short_search && call.items.contiguous();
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
  const bool on_gpu = call.ctx.kind() == device_kind::cuda;
  const exact::result_request request = call.exact();
  const slicing slices = slicing::of_whole(call.type, call.items);
  if (on_gpu ? !suits_whole_kernels(call)
             : call.operation != op::plain_sum && !suits_superaccumulator(call)) {
    return reduce_slices(
        call.ctx, call.name(), slices,
        {request.output, call.operation, request.type, false,
         static_cast<int>(size_of(request.type)), static_cast<int>(result_size(call.operation)),
         request.output_stride, request.ddof, 0});
  }

  trace_route(call.ctx, call.name(),
              {name_from("method", call.how, {"exact", "extremum", "plain"}),
               step_if(!call.items.contiguous(), "strided")});
  if constexpr (with_cuda) {
    if (on_gpu) {
      if (call.how == method::exact) return gpu::reduce_exactly(call);
      if (call.how == method::extremum) return gpu::reduce_extremum(call);
      return gpu::sum_plainly(call);
    }
  }
  if (call.operation == op::plain_sum) return cpu::sum_plainly(call);
  cpu::sum_exactly(call.ctx, call.name(), slices, {0, 0, call.items.count, 0}, request);
}

}  // namespace warpwright::detail::reduce

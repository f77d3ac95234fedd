#include <warpwright/sum_state.hpp>

#include <algorithm>
#include <array>

#include <warpwright/detail/core/checks.hpp>
#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/core/trace.hpp>

#include "core/backend.hpp"
#include "core/text.hpp"
#include "exact/shared_state.hpp"
#include "reduce/whole/call.hpp"

namespace warpwright {
namespace {

using detail::operand_of;
using detail::text;

void check_state(const context& ctx, std::string_view operation, const array_view& state) {
  detail::check_operand(ctx, operation, "state", operand_of(state));
  if (state.type != dtype::i64 || state.layout.size() != sum_state_words ||
      !detail::in_row_major_order(operand_of(state)).contiguous()) {
    throw argument_error(operation, text("state has ", state.layout.size(), " ", name(state.type),
                                         "; it must have ", sum_state_words, " contiguous i64"));
  }
}

void write_state(const context& ctx, std::string_view operation, const array_view& input,
                 const output_view& state, detail::exact::outcome_kind outcome) {
  const detail::profiler_range range(operation);
  detail::check_operand(ctx, operation, "input", operand_of(input));
  check_state(ctx, operation, state);
  detail::check_apart(operation, operand_of(input), operand_of(state));
  const detail::reduce::reduce_call call{.ctx = ctx,
                                         .operation = op::sum,
                                         .how = detail::reduce::method::exact,
                                         .type = input.type,
                                         .items = detail::in_memory_order(operand_of(input)),
                                         .output = state,
                                         .options = {},
                                         .outcome = outcome,
                                         .title = operation};
  run(call);
}

void round_state(const context& ctx, std::string_view operation, op result, const array_view& state,
                 const output_view& output) {
  const detail::profiler_range range(operation);
  check_state(ctx, operation, state);
  detail::check_operand(ctx, operation, "output", operand_of(output));
  detail::check_results(operation, operand_of(output), 1);
  detail::check_apart(operation, operand_of(state), operand_of(output), "state");
  if (!is_float(output.type))
    throw argument_error(operation, text("output is ", name(output.type), "; it must be a float"));
  if (detail::scratch_lease(ctx, operation, {}).measuring()) return;

  detail::trace_route(ctx, operation, {"round"});
  const auto* given = static_cast<const std::int64_t*>(state.data);
  const detail::exact::result_request request{result, output.type, output.data, 1, 0, 0};
  if constexpr (detail::with_cuda) {
    if (ctx.kind() == device_kind::cuda)
      return detail::reduce::gpu::round_state(ctx, operation, given, request);
  }
  std::array<std::int64_t, sum_state_words + 1> words{};
  std::copy_n(given, sum_state_words, words.begin());
  detail::exact::round_shared(words.data(), request);
}

}  // namespace

void sum_state(const context& ctx, const array_view& input, const output_view& state) {
  write_state(ctx, "sum_state", input, state, detail::exact::outcome_kind::new_state);
}

void accumulate(const context& ctx, const array_view& input, const output_view& state) {
  write_state(ctx, "accumulate", input, state, detail::exact::outcome_kind::added_to_state);
}

void round_sum(const context& ctx, const array_view& state, const output_view& output) {
  round_state(ctx, "round_sum", op::sum, state, output);
}

void round_mean(const context& ctx, const array_view& state, const output_view& output) {
  round_state(ctx, "round_mean", op::mean, state, output);
}

}  // namespace warpwright

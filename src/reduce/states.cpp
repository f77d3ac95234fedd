#include <warpwright/sum_state.hpp>

#include <array>

#include <warpwright/detail/core/checks.hpp>
#include <warpwright/detail/core/host_fold.hpp>
#include <warpwright/detail/core/trace.hpp>

#include "core/backend.hpp"
#include "core/text.hpp"
#include "reduce/call.hpp"
#include "reduce/whole/call.hpp"

namespace warpwright {
namespace {

using detail::operand_of;
using detail::text;
using detail::exact::moments;
using detail::exact::outcome_kind;

/// `words` describes the lengths that would do.
void check_states(const context& ctx, std::string_view operation, const array_view& states,
                  bool has_good_length, std::string_view words) {
  detail::check_operand(ctx, operation, "state", operand_of(states));
  if (states.type != dtype::i64 || !has_good_length ||
      !detail::in_row_major_order(operand_of(states)).contiguous()) {
    throw argument_error(operation, text("state has ", states.layout.size(), " ", name(states.type),
                                         "; it must have ", words, " contiguous i64"));
  }
}

void write_whole_state(const context& ctx, std::string_view operation, const array_view& input,
                       const output_view& state, moments held, outcome_kind outcome) {
  const detail::profiler_range range(operation);
  const int words = detail::exact::shared_words(held);
  detail::check_operand(ctx, operation, "input", operand_of(input));
  check_states(ctx, operation, state, state.layout.size() == words, std::to_string(words));
  detail::check_apart(operation, operand_of(input), operand_of(state));
  run(detail::reduce::reduce_call{.ctx = ctx,
                                  .operation = held == moments::sum ? op::sum : op::var,
                                  .how = detail::reduce::method::exact,
                                  .type = input.type,
                                  .items = detail::in_memory_order(operand_of(input)),
                                  .output = state,
                                  .options = {},
                                  .outcome = outcome,
                                  .title = operation});
}

void write_states(const context& ctx, detail::reduce::grouped_request request) {
  const detail::profiler_range range(request.title);
  request.wants_states = true;
  reduce_groups(ctx, request);
}

/// One state may have any shape.
moments checked_kind(const context& ctx, std::string_view operation, const array_view& states) {
  const layout& shape = states.layout;
  const auto has = [&](std::int64_t words) {
    return shape.size() == words || (shape.rank() > 0 && shape.extent(shape.rank() - 1) == words);
  };
  check_states(ctx, operation, states,
               has(sum_state_words) || has(moments_state_words) || has(dot_state_words),
               "a last axis of 73, 142 or 211");
  if (has(sum_state_words)) return moments::sum;
  return has(dot_state_words) ? moments::squares : moments::both;
}

void round_on_cpu(const context& ctx, const std::int64_t* states, moments held, std::int64_t count,
                  const detail::reduce::result_array& results) {
  const int words = detail::exact::shared_words(held);
  const std::int64_t tasks = detail::tasks_for(count * words);
  const std::int64_t share = detail::divide_up(count, tasks);
  const detail::exact::state_copy working(held);
  detail::parallel_for(ctx, static_cast<int>(tasks), [&](int task) {
    std::array<std::int64_t, detail::exact::state_copy::most_words> copy{};
    for (std::int64_t place = task * share; place < std::min((task + 1) * share, count); ++place) {
      for (int i = 0; i < working.words(); ++i) copy[i] = working.word(states + (place * words), i);
      working.round(copy.data(), results.request(place, 0));
    }
  });
}

void round_states(const context& ctx, std::string_view operation, op result,
                  const array_view& states, const output_view& output, std::int64_t ddof = 0) {
  const detail::profiler_range range(operation);
  const moments held = checked_kind(ctx, operation, states);
  const std::int64_t count = states.layout.size() / detail::exact::shared_words(held);
  if (detail::exact::is_variance(result) && held != moments::both)
    throw argument_error(operation, "state holds no variance; moments_state makes one that does");
  detail::check_options(operation, {.ddof = ddof});
  detail::check_operand(ctx, operation, "output", operand_of(output));
  detail::segmented::check_result_array(operation, operand_of(output), count);
  detail::check_apart(operation, operand_of(states), operand_of(output), "state");
  if (!is_float(output.type))
    throw argument_error(operation, text("output is ", name(output.type), "; it must be a float"));
  if (detail::scratch_lease(ctx, operation, {}).measuring() || count == 0) return;

  detail::trace_route(ctx, operation, {"round"});
  const auto* given = static_cast<const std::int64_t*>(states.data);
  const detail::reduce::result_array results{
      output.data, result, output.type, false, static_cast<int>(size_of(output.type)),
      1,           1,      ddof,        0};
  if constexpr (detail::with_cuda) {
    if (ctx.kind() == device_kind::cuda)
      return detail::reduce::gpu::round_states(ctx, operation, given, held, count, results);
  }
  round_on_cpu(ctx, given, held, count, results);
}

}  // namespace

void sum_state(const context& ctx, const array_view& input, const output_view& state) {
  write_whole_state(ctx, "sum_state", input, state, moments::sum, outcome_kind::new_state);
}

void moments_state(const context& ctx, const array_view& input, const output_view& state) {
  write_whole_state(ctx, "moments_state", input, state, moments::both, outcome_kind::new_state);
}

void accumulate(const context& ctx, const array_view& input, const output_view& state) {
  const moments held = state.layout.size() == moments_state_words ? moments::both : moments::sum;
  write_whole_state(ctx, "accumulate", input, state, held, outcome_kind::added_to_state);
}

void sum_state(const context& ctx, const array_view& input, const grouping& groups,
               const output_view& states, const segmented_options& options) {
  write_states(ctx, {"sum_state", op::sum, input, nullptr, groups, states, options});
}

void moments_state(const context& ctx, const array_view& input, const grouping& groups,
                   const output_view& states, const segmented_options& options) {
  write_states(ctx, {"moments_state", op::var, input, nullptr, groups, states, options});
}

void dot_state(const context& ctx, const array_view& a, const array_view& b,
               const output_view& state) {
  dot_state(ctx, a, b, grouping{}, state);
}

void dot_state(const context& ctx, const array_view& a, const array_view& b, const grouping& groups,
               const output_view& states, const segmented_options& options) {
  if (!groups.along) detail::reduce::check_vectors("dot_state", a, b);
  write_states(ctx, {"dot_state", op::sum, a, &b, groups, states, options});
}

void round_sum(const context& ctx, const array_view& states, const output_view& output) {
  round_states(ctx, "round_sum", op::sum, states, output);
}

void round_mean(const context& ctx, const array_view& states, const output_view& output) {
  round_states(ctx, "round_mean", op::mean, states, output);
}

void round_var(const context& ctx, const array_view& states, const output_view& output,
               std::int64_t ddof) {
  round_states(ctx, "round_var", op::var, states, output, ddof);
}

void round_std(const context& ctx, const array_view& states, const output_view& output,
               std::int64_t ddof) {
  round_states(ctx, "round_std", op::std, states, output, ddof);
}

}  // namespace warpwright

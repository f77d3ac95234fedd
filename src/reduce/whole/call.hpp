#pragma once

#include <cstdint>
#include <string_view>

#include <warpwright/detail/core/sequence.hpp>
#include <warpwright/reduce.hpp>

#include "reduce/call.hpp"

namespace warpwright::detail::reduce {

enum class method : std::uint8_t { exact, extremum, plain };

/// A built-in reduction whose arguments have been checked.
struct reduce_call {
  context ctx;
  op operation;
  method how;
  dtype type;
  sequence items;
  output_view output;
  reduce_options options;
  exact::outcome_kind outcome = exact::outcome_kind::rounded;
  /// The operation's name in error messages.
  std::string_view title = warpwright::name(operation);

  std::string_view name() const { return title; }

  exact::result_request exact() const {
    return {.operation = operation,
            .type = output.type,
            .output = output.data,
            .output_stride = in_row_major_order(operand_of(output)).row_stride(),
            .count = items.count,
            .ddof = options.ddof,
            .outcome = outcome};
  }
};

/// The arguments must have been checked.
reduce_call call_of(const context& ctx, const array_view& input, const output_view& output,
                    op operation, const reduce_options& options);

/// Reports the route, and runs it.
void run(const reduce_call& call);

namespace cpu {
void sum_plainly(const reduce_call& call);
}  // namespace cpu

namespace gpu {
void reduce_exactly(const reduce_call& call);
void reduce_extremum(const reduce_call& call);
/// `plain_sum`, and sums of integers modulo 2^64.
void sum_plainly(const reduce_call& call);
}  // namespace gpu

}  // namespace warpwright::detail::reduce

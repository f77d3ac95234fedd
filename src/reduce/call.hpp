#pragma once

#include <string_view>

#include <warpwright/detail/sequence.hpp>
#include <warpwright/reduce.hpp>

#include "reduce/exact_result.hpp"

namespace warpwright::detail {

/// A built-in reduction whose arguments have been checked.
struct reduce_call {
  context ctx;
  op operation;
  dtype type;
  sequence items;
  output_view output;
  reduce_options options;
  exact_outcome outcome = exact_outcome::rounded;
  /// What errors call it.
  std::string_view title = warpwright::name(operation);

  std::string_view name() const { return title; }

  exact_request exact() const {
    return {.operation = operation,
            .type = output.type,
            .output = output.data,
            .output_stride = in_row_major_order(operand_of(output)).row_stride(),
            .count = items.count,
            .ddof = options.ddof,
            .outcome = outcome};
  }
};

/// Throws unless `operation` can turn `input` into `output`.
void check_dtypes(op operation, dtype input, dtype output);

namespace cpu {
/// The sums, `mean` and `var`.
void reduce_exactly(const reduce_call& call);
/// `min`, `max`, `argmin` and `argmax`.
void reduce_extremum(const reduce_call& call);
void sum_plainly(const reduce_call& call);
}  // namespace cpu

namespace gpu {
void reduce_exactly(const reduce_call& call);
void reduce_extremum(const reduce_call& call);
/// `plain_sum`, and sums of integers modulo 2^64.
void sum_plainly(const reduce_call& call);
}  // namespace gpu

}  // namespace warpwright::detail

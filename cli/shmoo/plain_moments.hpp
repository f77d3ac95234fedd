#pragma once

#include <warpwright/reduce.hpp>

namespace warpwright::cli {

/// The sum and the sum of squares of i32 or f32, into two i64 or f64. It is a user's reducer, since
/// the built-in operation is exact and so has one strategy.
void sum_plain_moments(const context& ctx, const array_view& input, const output_view& output,
                       const reduce_options& options);

}  // namespace warpwright::cli

#pragma once

#include <warpwright/detail/core/api.hpp>
#include <warpwright/segmented_reduce.hpp>

// Exact dot products. `a` and `b` have one dtype, and the output's dtypes are those of `op::sum`.

namespace warpwright {

/// The dot product of two vectors, correctly rounded.
WARPWRIGHT_API void dot(const context& ctx, const array_view& a, const array_view& b,
                        const output_view& output);

/// Sums `a * b` in groups, as `segmented_reduce` sums one array. The two broadcast together, and
/// `options.take` gathers the rows of `b`. So a CSR matrix times a vector is
/// `dot(ctx, values, vector, row_offsets, output, {.take = columns})`.
WARPWRIGHT_API void dot(const context& ctx, const array_view& a, const array_view& b,
                        const grouping& groups, const output_view& output,
                        const segmented_options& options = {});

/// Waits for the result, and returns it as a `T`.
template <number T>
T dot(const context& ctx, const array_view& a, const array_view& b) {
  T value{};
  detail::write_to_host(ctx, "dot", host_array(&value, 1), 1,
                        [&](const output_view& output) { dot(ctx, a, b, output); });
  return value;
}

}  // namespace warpwright

#pragma once

#include <cstdint>
#include <string_view>

#include <warpwright/context.hpp>
#include <warpwright/detail/core/api.hpp>
#include <warpwright/detail/core/operand.hpp>
#include <warpwright/reduce_options.hpp>

namespace warpwright::detail {

// Each check throws `argument_error`, naming the operation and the argument, unless the condition
// in its comment holds.

/// The array is in the context's memory, aligned, and clear of the caller's scratch.
WARPWRIGHT_API void check_operand(const context& ctx, std::string_view operation,
                                  std::string_view argument, const operand& array);

/// Whether the bytes from the lowest item of each array to its highest have any in common.
bool spans_meet(const operand& a, const operand& b);

/// The address ranges that the two arrays span do not meet.
WARPWRIGHT_API void check_apart(std::string_view operation, const operand& input,
                                const operand& output, std::string_view input_name = "input");

/// The output has just `count` items.
WARPWRIGHT_API void check_output_size(std::string_view operation, const operand& output,
                                      std::int64_t count);

/// The output has a place of its own for each of a whole-array reduction's results.
WARPWRIGHT_API void check_results(std::string_view operation, const operand& output,
                                  std::int64_t results);

/// The options are in range.
WARPWRIGHT_API void check_options(std::string_view operation, const reduce_options& options);

/// The context is a CPU's, as a user's reducer needs when it is called from plain C++. `header`
/// names the CUDA header that would let the call run on a GPU.
WARPWRIGHT_API void check_on_cpu(const context& ctx, std::string_view operation,
                                 std::string_view header);

/// All that a whole-array reduction asks of its arguments, dtypes aside.
WARPWRIGHT_API void check_reduction(const context& ctx, std::string_view operation,
                                    const operand& input, const operand& output,
                                    std::int64_t results, const reduce_options& options);

}  // namespace warpwright::detail

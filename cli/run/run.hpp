#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "cli/commands.hpp"
#include "cli/run/npy/file.hpp"

// The parts of `warpwright run`. Each takes arguments whose options have been checked.

namespace warpwright::cli {

using shape_list = std::vector<std::int64_t>;

/// Throws past the limit on an array's size.
std::int64_t product(std::span<const std::int64_t> extents);

/// Offsets of any integer type, as i64.
reference::dense_array load_offsets(const std::string& path);
/// The same for the indices of `--take`.
reference::dense_array load_take(const std::string& path);

/// An axis counted from the first. Throws if there is no such axis, or if `--offsets` cut another.
int chosen_axis(const run_arguments& arguments, int given, int rank);

/// Gives an array's items, along one axis, where the call's context can read them.
using placer = std::function<array_view(const reference::dense_array&)>;
using library_call = std::function<void(const context&, const placer&, const output_view&)>;

/// Has `call` fill `result`, and delivers the result.
void compute(const run_arguments& arguments, const context& ctx, const npy::array& input,
             const npy::array& result, const library_call& call);

/// Saves or prints the result, and says on standard error what ran.
void deliver(const run_arguments& arguments, const npy::array& result, std::string_view what_ran);

int run_reduction(const run_arguments& arguments);
int run_rounding(const run_arguments& arguments);
/// The operations along one axis: softmax and its logarithms, `cumsum` and the sorts.
int run_array(const run_arguments& arguments);
int run_matmul(const run_arguments& arguments);

}  // namespace warpwright::cli

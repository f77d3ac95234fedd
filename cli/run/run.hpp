#pragma once

#include <cstdint>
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

/// Saves or prints the result, and says on standard error what ran.
void deliver(const run_arguments& arguments, const npy::array& result, std::string_view what_ran);

/// The operations on one array.
int run_array(const run_arguments& arguments);
int run_matmul(const run_arguments& arguments);

}  // namespace warpwright::cli

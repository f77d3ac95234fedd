#pragma once

#include <functional>
#include <string>
#include <vector>

#include <warpwright/detail/core/api.hpp>

namespace warpwright {

/// Runs `calls`, and gives a line for each operation that they start on this thread, such as
/// "sum on gpu: tiny_slices + long_slices". The line names the route: the kernels that the
/// operation chose. `WARPWRIGHT_TRACE=1` prints the same lines to standard error. They are for
/// people, and may change with any release.
WARPWRIGHT_API std::vector<std::string> routes_of(const std::function<void()>& calls);

}  // namespace warpwright

#pragma once

#include <initializer_list>
#include <string_view>

#include <warpwright/context.hpp>
#include <warpwright/detail/core/api.hpp>

namespace warpwright::detail {

/// An NVTX range in the domain "warpwright", which profilers show round an operation's launches. A
/// build without CUDA has none.
class profiler_range {
 public:
  /// `operation` must view a whole string literal.
  WARPWRIGHT_API explicit profiler_range(std::string_view operation);
  profiler_range(const profiler_range&) = delete;
  profiler_range& operator=(const profiler_range&) = delete;
  WARPWRIGHT_API ~profiler_range();
};

/// Reports an operation's route to `WARPWRIGHT_TRACE` and `routes_of`. Empty steps are left out.
WARPWRIGHT_API void trace_route(const context& ctx, std::string_view operation,
                                std::initializer_list<std::string_view> steps);

/// A step that only some routes have.
constexpr std::string_view step_if(bool taken, std::string_view step) { return taken ? step : ""; }

}  // namespace warpwright::detail

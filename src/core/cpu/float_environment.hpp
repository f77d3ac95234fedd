#pragma once

#include <cfenv>
#include <utility>

namespace warpwright::detail {

/// Gives this thread the default floating-point environment while it lives. A program built with
/// -ffast-math flushes subnormals, and any program may change the rounding mode. Neither may change
/// a result.
class default_float_environment {
 public:
  default_float_environment() : outermost_(!std::exchange(in_force, true)) {
    if (!outermost_) return;
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  default_float_environment(const default_float_environment&) = delete;
  default_float_environment& operator=(const default_float_environment&) = delete;
  ~default_float_environment() {
    if (!outermost_) return;
    std::fesetenv(&saved_);
    in_force = false;
  }

 private:
  /// Switching costs as much as a small call, so a nested scope skips it.
  static inline thread_local bool in_force = false;

  bool outermost_;
  std::fenv_t saved_{};
};

}  // namespace warpwright::detail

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
    flags_ = std::fetestexcept(FE_ALL_EXCEPT);
    fegetmode(&mode_);
    fesetmode(FE_DFL_MODE);
  }
  default_float_environment(const default_float_environment&) = delete;
  default_float_environment& operator=(const default_float_environment&) = delete;
  ~default_float_environment() {
    if (!outermost_) return;
    // Setting the whole environment would take as long as a small call's work.
    if (const int raised = std::fetestexcept(FE_ALL_EXCEPT) & ~flags_) std::feclearexcept(raised);
    fesetmode(&mode_);
    in_force = false;
  }

 private:
  /// A nested scope has nothing to switch.
  static inline thread_local bool in_force = false;

  bool outermost_;
  int flags_ = 0;
  femode_t mode_{};
};

}  // namespace warpwright::detail

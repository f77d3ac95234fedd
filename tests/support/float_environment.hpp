#pragma once

#include <cfenv>
#include <cstdint>

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace warpwright::testing {

/// Rounds upwards and flushes subnormals while it lives, as a program built with -ffast-math does.
class unusual_float_environment {
 public:
  unusual_float_environment() {
    std::fesetround(FE_UPWARD);
#ifdef __SSE__
    _mm_setcsr(_mm_getcsr() | 0x8040);
#elif defined(__aarch64__)
    std::uint64_t control = 0;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    asm volatile("msr fpcr, %0" : : "r"(control | (1 << 24)));
#endif
  }
  unusual_float_environment(const unusual_float_environment&) = delete;
  unusual_float_environment& operator=(const unusual_float_environment&) = delete;
  ~unusual_float_environment() { std::fesetenv(FE_DFL_ENV); }
};

}  // namespace warpwright::testing

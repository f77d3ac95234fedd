#pragma once

// `<cmath>`, or under NVRTC the little of it that exact sums use. See `standard.hpp`.

#include <warpwright/detail/core/standard.hpp>

#ifndef __CUDACC_RTC__
#include <cmath>
#else
#ifndef HUGE_VAL
#define HUGE_VAL (__longlong_as_double(0x7ff0000000000000))
#endif
namespace warpwright::detail::standard {
using ::abs;
using ::isfinite;
using ::ldexp;
}  // namespace warpwright::detail::standard
#endif

#pragma once

#include <warpwright/detail/core/requirements.hpp>

#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

#if __cplusplus >= 202002L && defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#error "Warpwright's CUDA headers need compute capability 8.0: pass -arch=sm_80, or a newer GPU's"
#endif

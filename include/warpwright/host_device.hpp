#pragma once

#include <warpwright/detail/core/requirements.hpp>

/// Marks a function that runs on the CPU and, when nvcc compiles it, on the GPU too.
#ifdef __CUDACC__
#define WARPWRIGHT_HOST_DEVICE __host__ __device__
#else
#define WARPWRIGHT_HOST_DEVICE
#endif

/// Asks nvcc to unroll the next loop fully, or not at all. Other compilers judge for themselves.
#ifdef __CUDA_ARCH__
#define WARPWRIGHT_UNROLL _Pragma("unroll")
#define WARPWRIGHT_NO_UNROLL _Pragma("unroll 1")
#else
#define WARPWRIGHT_UNROLL
#define WARPWRIGHT_NO_UNROLL
#endif

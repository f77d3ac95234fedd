#pragma once

#include <warpwright/detail/core/requirements.hpp>

/// Marks a function that runs on the CPU and, when it is compiled as CUDA or HIP, on the GPU too.
#ifdef __CUDACC__
#define WARPWRIGHT_HOST_DEVICE __host__ __device__
#elif defined(__HIP__)
#define WARPWRIGHT_HOST_DEVICE __attribute__((host, device))
#else
#define WARPWRIGHT_HOST_DEVICE
#endif

/// Asks a GPU's compiler to unroll the next loop fully, or not at all. Others judge for themselves.
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define WARPWRIGHT_UNROLL _Pragma("unroll")
#define WARPWRIGHT_NO_UNROLL _Pragma("unroll 1")
#else
#define WARPWRIGHT_UNROLL
#define WARPWRIGHT_NO_UNROLL
#endif

/// Keeps a rare path out of its callers.
#ifdef __CUDACC_RTC__
#define WARPWRIGHT_NO_INLINE __noinline__
#else
#define WARPWRIGHT_NO_INLINE [[gnu::noinline]]
#endif

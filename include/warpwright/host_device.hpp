#pragma once

/// Marks a function that runs on the CPU and, when nvcc compiles it, on the GPU too.
#ifdef __CUDACC__
#define WARPWRIGHT_HOST_DEVICE __host__ __device__
#else
#define WARPWRIGHT_HOST_DEVICE
#endif

#pragma once

#if __cplusplus < 202002L && defined(__CUDACC__)
#error \
    "Warpwright needs C++20 and compute capability 8.0: pass -std=c++20 -arch=sm_80, or a newer GPU's"
#elif __cplusplus < 202002L
#error "Warpwright needs C++20: pass -std=c++20"
#endif

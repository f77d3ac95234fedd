#pragma once

#include <cstddef>
#include <cstdint>

namespace warpwright::detail {

/// The widest load that a thread can make.
inline constexpr int vector_bytes = sizeof(uint4);

/// Loads read-only data that is wanted once, and so takes no line in L1.
__device__ inline uint4 load_streaming(const uint4* address) {
  uint4 value;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "l"(address));
  return value;
}

/// Loads a word that other blocks update with atomics.
__device__ inline unsigned long long load_relaxed(const unsigned long long* address) {
  unsigned long long value = 0;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  return value;
}

__device__ inline void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

/// The block's dynamic shared memory.
__device__ inline std::byte* dynamic_shared() {
  extern __shared__ __align__(128) std::byte warpwright_dynamic_shared[];
  return warpwright_dynamic_shared;
}

}  // namespace warpwright::detail

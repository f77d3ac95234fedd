#pragma once

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-non-const-parameter): it cannot see into inline PTX.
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

/// The same for data that the kernel may go on to overwrite.
__device__ inline uint4 load_once(const uint4* address) {
  uint4 value;
  asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "l"(address)
               : "memory");
  return value;
}

/// Stores data that is first to leave L2, so that it does not push out input asked for ahead.
__device__ inline void store_streaming(uint4* address, uint4 value) {
  asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};"
               :
               : "l"(address), "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w)
               : "memory");
}

/// Loads a word that other blocks update with atomics.
__device__ inline unsigned long long load_relaxed(const unsigned long long* address) {
  unsigned long long value = 0;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  return value;
}

__device__ inline void store_relaxed(unsigned long long* address, unsigned long long value) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" : : "l"(address), "l"(value) : "memory");
}

/// Starts to copy a vector from global to shared memory, through no register.
__device__ inline void copy_async(void* shared, const void* global) {
  const auto target = static_cast<std::uint32_t>(__cvta_generic_to_shared(shared));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(target), "l"(global) : "memory");
}

/// Waits for this thread's `copy_async` calls.
__device__ inline void wait_for_copies() { asm volatile("cp.async.wait_all;" : : : "memory"); }

/// Adds one, and returns the old count. What the caller has seen or written is visible to later
/// callers, and what earlier ones had is visible to it.
__device__ inline unsigned take_ticket(unsigned* counter) {
  unsigned old = 0;
  asm volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], 1;"
               : "=r"(old)
               : "l"(counter)
               : "memory");
  return old;
}

/// Opens a kernel of a chain (see `launch_shape::chained`): waits for the one before it to end, and
/// lets the one after it get ready.
__device__ inline void join_chain() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n griddepcontrol.launch_dependents;" : : : "memory");
#endif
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
// NOLINTEND(readability-non-const-parameter)

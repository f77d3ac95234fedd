#pragma once

#include <cstddef>
#include <cstdint>

#include <warpwright/detail/core/hardware.cuh>

// NOLINTBEGIN(readability-non-const-parameter): it cannot see into inline PTX.
namespace warpwright::detail {

/// The size of a cache line in L1 and L2, which is also what one prefetch fetches.
inline constexpr int line_bytes = 128;

/// Loads read-only data that is wanted once, and so takes no line in L1.
__device__ inline uint4 load_streaming(const uint4* address) {
  uint4 value;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "l"(address));
  return value;
}

/// As `load_streaming`, for data that the kernel may later overwrite.
__device__ inline uint4 load_once(const uint4* address) {
  uint4 value;
  asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "l"(address)
               : "memory");
  return value;
}

/// Stores with the evict-first policy, so that output does not evict prefetched input from L2.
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

/// As `load_relaxed`, for two aligned words. They are not loaded as one atom.
__device__ inline void load_relaxed_pair(const unsigned long long* address,
                                         unsigned long long& first, unsigned long long& second) {
  asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
               : "=l"(first), "=l"(second)
               : "l"(address)
               : "memory");
}

__device__ inline void store_relaxed(unsigned long long* address, unsigned long long value) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" : : "l"(address), "l"(value) : "memory");
}

/// A place in shared memory, as PTX takes it.
__device__ inline std::uint32_t shared_address(const void* shared) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(shared));
}

/// Starts to copy a vector from global to shared memory, through no register.
__device__ inline void copy_async(void* shared, const void* global) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
               :
               : "r"(shared_address(shared)), "l"(global)
               : "memory");
}

/// As `copy_async`, for 4, 8 or 16 bytes. The copy is predicated on `wanted`, with no branch.
template <int Bytes>
__device__ void copy_async_if(bool wanted, std::uint32_t shared, const void* global) {
  asm volatile(
      "{\n .reg .pred wanted;\n setp.ne.b32 wanted, %0, 0;\n"
      "@wanted cp.async.ca.shared.global [%1], [%2], %3;\n}"
      :
      : "r"(static_cast<int>(wanted)), "r"(shared), "l"(global), "n"(Bytes)
      : "memory");
}
template <>
__device__ inline void copy_async_if<vector_bytes>(bool wanted, std::uint32_t shared,
                                                   const void* global) {
  asm volatile(
      "{\n .reg .pred wanted;\n setp.ne.b32 wanted, %0, 0;\n"
      "@wanted cp.async.cg.shared.global [%1], [%2], 16;\n}"
      :
      : "r"(static_cast<int>(wanted)), "r"(shared), "l"(global)
      : "memory");
}

/// A cache policy for `copy_async_if`. Lines that are `fleeting` are the first to leave L2.
__device__ inline std::uint64_t l2_policy(bool fleeting) {
  std::uint64_t first = 0;
  std::uint64_t normal = 0;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
  asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(normal));
  return fleeting ? first : normal;
}

template <int Bytes>
__device__ void copy_async_if(bool wanted, std::uint32_t shared, const void* global,
                              std::uint64_t policy) {
  asm volatile(
      "{\n .reg .pred wanted;\n setp.ne.b32 wanted, %0, 0;\n"
      "@wanted cp.async.cg.shared.global.L2::cache_hint [%1], [%2], %3, %4;\n}"
      :
      : "r"(static_cast<int>(wanted)), "r"(shared), "l"(global), "n"(Bytes), "l"(policy)
      : "memory");
}

/// As `copy_async`, but reads only the first `bytes` of the vector and fills the rest with zeros.
__device__ inline void copy_async_part(void* shared, const void* global, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(shared_address(shared)), "l"(global), "r"(bytes)
               : "memory");
}

/// Commits this thread's `copy_async` calls since the previous commit as one group.
__device__ inline void close_copy_group() { asm volatile("cp.async.commit_group;" : : : "memory"); }

/// Waits until only the latest `Pending` groups can be unfinished.
template <int Pending>
__device__ void wait_for_copy_groups() {
  asm volatile("cp.async.wait_group %0;" : : "n"(Pending) : "memory");
}

/// Waits for this thread's `copy_async` calls.
__device__ inline void wait_for_copies() { asm volatile("cp.async.wait_all;" : : : "memory"); }

/// True for the last of `callers` threads to arrive at a counter, which starts and ends as zero.
/// Whatever each caller had seen or written before its call is visible to the last caller after its
/// call. This is how one block or warp learns that it must finish the work of the others.
__device__ inline bool arrives_last(unsigned* counter, unsigned callers) {
  unsigned earlier = 0;
  asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
               : "=r"(earlier)
               : "l"(counter), "r"(callers - 1)
               : "memory");
  return earlier == callers - 1;
}

/// Opens a kernel that uses programmatic dependent launch (see `launch_shape::dependent`). Waits
/// for the previous kernel to end, and allows the next kernel to start launching.
__device__ inline void wait_for_prior_grid() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n griddepcontrol.launch_dependents;" : : : "memory");
#endif
}

__device__ inline void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

__device__ inline void prefetch_to_l1(const void* address) {
  asm volatile("prefetch.global.L1 [%0];" : : "l"(address));
}

/// The block's dynamic shared memory.
__device__ inline std::byte* dynamic_shared() {
  extern __shared__ __align__(128) std::byte warpwright_dynamic_shared[];
  return warpwright_dynamic_shared;
}

}  // namespace warpwright::detail
// NOLINTEND(readability-non-const-parameter)

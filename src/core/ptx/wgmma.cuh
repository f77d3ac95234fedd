#pragma once

#include <cstdint>

#include <warpwright/detail/core/cuda_requirements.cuh>

// Hopper's warpgroup matrix multiply (sm_90a only). Four warps multiply 64 lines of A by `Width`
// lines of B, both in shared memory, over 32 bytes of k. The work runs on in the background.

namespace warpwright::detail {

#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || !defined(__CUDA_ARCH__)
inline constexpr bool compiles_wgmma = true;
#else
inline constexpr bool compiles_wgmma = false;
#endif

inline constexpr int warpgroup_threads = 128;
inline constexpr int wgmma_rows = 64;

enum class wgmma_type : std::uint8_t { f16, bf16, tf32 };

/// The low word of an operand's descriptor, to which a step in units of 16 bytes may be added. For
/// an MN-major operand, `block_bytes` is the stride between groups of as many lines as one swizzled
/// row holds.
__device__ inline std::uint32_t wgmma_place(std::uint32_t address, std::uint32_t block_bytes) {
  constexpr std::uint32_t block_span = 1U << 18;  // Higher bits name a block of the cluster.
  return (block_bytes / 16 << 16) | (address % block_span / 16);
}

/// For an operand in swizzled rows of 64 or 128 bytes, side by side.
__device__ inline std::uint64_t wgmma_descriptor(std::uint32_t place, int row_bytes) {
  const std::uint64_t swizzle = row_bytes == 128 ? 1 : 2;
  const std::uint64_t eight_rows = 8 * row_bytes;
  return (swizzle << 62) | (eight_rows / 16 << 32) | place;
}

/// Orders this thread's use of the sums before the multiplies that follow.
__device__ inline void open_wgmma_group() {
  asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
}

__device__ inline void close_wgmma_group() {
  asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");
}

/// Waits until only the latest `Pending` groups can be unfinished.
template <int Pending>
__device__ void wait_for_wgmma() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(Pending) : "memory");
}

/// Keeps the compiler from moving any use of the first `Count` sums across this point.
template <int Count, int Size>
__device__ void pin_sums(float (&sums)[Size]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+f"(sums[i]) : : "memory");
}

/// Every warp of a warpgroup calls one of these two functions. `lower_registers` gives up registers
/// down to `Count` a thread, and `raise_registers` waits until it has `Count`.
template <int Count>
__device__ void lower_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(Count));
}
template <int Count>
__device__ void raise_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(Count));
}

// PTX names every register of the sums, and inline PTX takes only literal text.
// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-branch-clone,readability-function-size)
#define WARPWRIGHT_SUMS_32 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define WARPWRIGHT_SUMS_64 \
  WARPWRIGHT_SUMS_32       \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define WARPWRIGHT_SUMS_96 \
  WARPWRIGHT_SUMS_64       \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define WARPWRIGHT_SUMS_128 \
  WARPWRIGHT_SUMS_96        \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WARPWRIGHT_SUMS_144 WARPWRIGHT_SUMS_128 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define WARPWRIGHT_SUMS_160 WARPWRIGHT_SUMS_144 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define WARPWRIGHT_SUMS_176 WARPWRIGHT_SUMS_160 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define WARPWRIGHT_SUMS_192 WARPWRIGHT_SUMS_176 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define WARPWRIGHT_SUMS_208 WARPWRIGHT_SUMS_192 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define WARPWRIGHT_SUMS_224 WARPWRIGHT_SUMS_208 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define WARPWRIGHT_SUMS_240 WARPWRIGHT_SUMS_224 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define WARPWRIGHT_SUMS_256 WARPWRIGHT_SUMS_240 ", %120, %121, %122, %123, %124, %125, %126, %127"
#define WARPWRIGHT_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define WARPWRIGHT_16(i) \
  WARPWRIGHT_4(i), WARPWRIGHT_4(i + 4), WARPWRIGHT_4(i + 8), WARPWRIGHT_4(i + 12)
#define WARPWRIGHT_64(i) \
  WARPWRIGHT_16(i), WARPWRIGHT_16(i + 16), WARPWRIGHT_16(i + 32), WARPWRIGHT_16(i + 48)
#define WARPWRIGHT_WGMMA(width, rest_of_name, transposes)                                  \
  asm volatile(                                                                            \
      "{\n .reg .pred add;\n setp.ne.b32 add, %130, 0;\n"                                  \
      "wgmma.mma_async.sync.aligned.m64n" #width rest_of_name " {" WARPWRIGHT_SUMS_##width \
      "}, %128, %129, add, 1, 1" transposes ";\n}"                                         \
      : WARPWRIGHT_64(0), WARPWRIGHT_64(64)                                                \
      : "l"(a), "l"(b), "r"(static_cast<int>(add)), "n"(AcrossA ? 1 : 0), "n"(AcrossB ? 1 : 0))
#define WARPWRIGHT_WIDTH(width)                                   \
  if constexpr (Width == width && Type == wgmma_type::f16)        \
    WARPWRIGHT_WGMMA(width, "k16.f32.f16.f16", ", %131, %132");   \
  if constexpr (Width == width && Type == wgmma_type::bf16)       \
    WARPWRIGHT_WGMMA(width, "k16.f32.bf16.bf16", ", %131, %132"); \
  if constexpr (Width == width && Type == wgmma_type::tf32)       \
  WARPWRIGHT_WGMMA(width, "k8.f32.tf32.tf32", "")

/// `sums = a * b`, or with `add`, `sums += a * b`. Warp w has rows from 16w, and `sums[4j]` to
/// `sums[4j + 3]` are laid out as `mma_16x8x16`'s `d` for the columns from 8j. An operand that is
/// `Across` is MN-major, and any other is K-major.
template <wgmma_type Type, int Width, bool AcrossA, bool AcrossB, int Size>
__device__ void wgmma(float (&sums)[Size], std::uint64_t a, std::uint64_t b, bool add) {
  static_assert(Width > 0 && Width % (Width < 128 ? 32 : 16) == 0 && Width <= 256 &&
                Width / 2 <= Size);
  float d[128] = {};  // Entries that the instruction does not name cost nothing.
#pragma unroll
  for (int i = 0; i < Width / 2; ++i) d[i] = sums[i];
  WARPWRIGHT_WIDTH(32);
  WARPWRIGHT_WIDTH(64);
  WARPWRIGHT_WIDTH(96);
  WARPWRIGHT_WIDTH(128);
  WARPWRIGHT_WIDTH(144);
  WARPWRIGHT_WIDTH(160);
  WARPWRIGHT_WIDTH(176);
  WARPWRIGHT_WIDTH(192);
  WARPWRIGHT_WIDTH(208);
  WARPWRIGHT_WIDTH(224);
  WARPWRIGHT_WIDTH(240);
  WARPWRIGHT_WIDTH(256);
#pragma unroll
  for (int i = 0; i < Width / 2; ++i) sums[i] = d[i];
}

#undef WARPWRIGHT_SUMS_32
#undef WARPWRIGHT_SUMS_64
#undef WARPWRIGHT_SUMS_96
#undef WARPWRIGHT_SUMS_128
#undef WARPWRIGHT_SUMS_144
#undef WARPWRIGHT_SUMS_160
#undef WARPWRIGHT_SUMS_176
#undef WARPWRIGHT_SUMS_192
#undef WARPWRIGHT_SUMS_208
#undef WARPWRIGHT_SUMS_224
#undef WARPWRIGHT_SUMS_240
#undef WARPWRIGHT_SUMS_256
#undef WARPWRIGHT_4
#undef WARPWRIGHT_16
#undef WARPWRIGHT_64
#undef WARPWRIGHT_WGMMA
#undef WARPWRIGHT_WIDTH
// NOLINTEND(bugprone-macro-parentheses,bugprone-branch-clone,readability-function-size)

}  // namespace warpwright::detail

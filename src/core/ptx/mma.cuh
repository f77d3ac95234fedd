#pragma once

#include <cstdint>

#include <warpwright/detail/core/cuda_requirements.cuh>

// NOLINTBEGIN(bugprone-branch-clone): it cannot see into inline PTX.
namespace warpwright::detail {

/// A lane's part of `d += a * b`, where `a` is 16 x 16 and `b` 16 x 8 in f16 or bf16, and `d` is
/// f32. With `g = lane / 4` and `q = lane % 4`, each register holds two neighbours:
///
///     a[0], a[2]: row g, k from 2q and from 2q + 8;  a[1], a[3]: the same of row g + 8
///     b[0], b[1]: column g, k from 2q and from 2q + 8
///     d[0], d[1]: row g, columns 2q and 2q + 1;      d[2], d[3]: the same of row g + 8
template <bool Bfloat>
__device__ void mma_16x8x16(float (&d)[4], const std::uint32_t (&a)[4],
                            const std::uint32_t (&b)[2]) {
  if constexpr (Bfloat) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  } else {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  }
}

/// `mma_16x8x16` where the second half of k, and `d`, are zero.
template <bool Bfloat>
__device__ float4 mma_16x8x8(std::uint32_t upper_a, std::uint32_t lower_a, std::uint32_t b) {
  float4 d;
#define WARPWRIGHT_MMA(type)                                              \
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32." type "." type      \
               ".f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%7, %7, %7, %7};" \
               : "=f"(d.x), "=f"(d.y), "=f"(d.z), "=f"(d.w)               \
               : "r"(upper_a), "r"(lower_a), "r"(b), "f"(0.0F))
  if constexpr (Bfloat) {
    WARPWRIGHT_MMA("bf16");
  } else {
    WARPWRIGHT_MMA("f16");
  }
#undef WARPWRIGHT_MMA
  return d;
}

/// As `mma_16x8x16`, in f64, where `a` is 16 x 4 and `b` is 4 x 8. A lane holds item k = q of rows
/// g and g + 8 of `a`, and of column g of `b`. Needs Hopper.
__device__ inline void mma_16x8x4([[maybe_unused]] double (&d)[4],
                                  [[maybe_unused]] const double (&a)[2],
                                  [[maybe_unused]] double b) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
      "{%0, %1, %2, %3};"
      : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
      : "d"(a[0]), "d"(a[1]), "d"(b));
#else
  __trap();
#endif
}

/// Four of `mma_16x8x4` in one instruction. Step s has `a[2s]`, `a[2s + 1]` and `b[s]`.
__device__ inline void mma_16x8x16([[maybe_unused]] double (&d)[4],
                                   [[maybe_unused]] const double (&a)[8],
                                   [[maybe_unused]] const double (&b)[4]) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, "
      "{%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
      : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(a[4]), "d"(a[5]), "d"(a[6]), "d"(a[7]),
        "d"(b[0]), "d"(b[1]), "d"(b[2]), "d"(b[3]));
#else
  __trap();
#endif
}

/// Loads four 8 x 8 matrices of 16-bit items from shared memory. Lane `8i + r` gives the address of
/// row r of matrix i, and gets in `parts[i]` its pair of that matrix, or of the transpose.
template <bool Transposed>
__device__ void load_matrices(std::uint32_t (&parts)[4], std::uint32_t row) {
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(parts[0]), "=r"(parts[1]), "=r"(parts[2]), "=r"(parts[3])
                 : "r"(row)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(parts[0]), "=r"(parts[1]), "=r"(parts[2]), "=r"(parts[3])
                 : "r"(row)
                 : "memory");
  }
}

/// As `load_matrices<false>`, for two matrices.
__device__ inline void load_matrices(std::uint32_t (&parts)[2], std::uint32_t row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(parts[0]), "=r"(parts[1])
               : "r"(row)
               : "memory");
}

/// The reverse of `load_matrices<false>`. Needs Hopper.
__device__ inline void store_matrices(std::uint32_t row, const std::uint32_t (&parts)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
               :
               : "r"(row), "r"(parts[0]), "r"(parts[1]), "r"(parts[2]), "r"(parts[3])
               : "memory");
}

}  // namespace warpwright::detail
// NOLINTEND(bugprone-branch-clone)

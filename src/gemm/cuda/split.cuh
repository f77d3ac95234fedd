#pragma once

#include <cstdint>

#include <warpwright/detail/ptx/convert.cuh>
#include <warpwright/detail/ptx/warp.cuh>
#include "core/ptx/mma.cuh"

#include "gemm/cuda/job.hpp"

// How f32 items become the 16-bit parts that tensor cores multiply. `bf16x6` follows Henry, Tang
// and Heinecke, "Leveraging the bfloat16 artificial intelligence datatype for higher-precision
// computations", 2019. `f16x3` follows Ootomo and Yokota, "Recovering single precision accuracy
// from tensor cores while surpassing the FP32 theoretical peak performance", 2022.

namespace warpwright::detail::gemm::gpu {

/// `bf16x6` scales its inputs by this, which makes the least f32 the least bf16. So subnormals
/// split exactly, and no product that matters underflows.
inline constexpr float bf16x6_scale = 0x1p16F;
/// `f16x3` scales its second part by this, up to the size of its first.
inline constexpr float f16x3_low_scale = 0x1p11F;

/// The power of two by which `f16x3` scales a line, so that its peak is just under 2^15.
__device__ inline int f16x3_scale(std::uint32_t peak) {
  const int exponent = peak >= (1U << 23) ? static_cast<int>(peak >> 23) - 127 : -118 - __clz(peak);
  return 14 - exponent;
}

/// Rounds two items to 16 bits, and leaves in them what the rounding lost, which f32 holds exactly.
template <bool Bfloat>
__device__ std::uint32_t take_part(float& first, float& second) {
  const std::uint32_t pair = pack_halves<Bfloat>(first, second);
  if constexpr (Bfloat) {
    first -= __uint_as_float(pair << 16);
    second -= __uint_as_float(pair & 0xffff0000);
  } else {
    first -= half_to_float(pair);
    second -= half_to_float(pair >> 16);
  }
  return pair;
}

/// The parts of `bf16x6`, in the order that they are packed for each 16 items of k.
enum bf16_part : std::uint8_t { high_part, middle_part, low_part };

/// Calls `add(of_a, of_b)` for the five small products of 16 items of k, in their order. Of two
/// that mirror each other, the one with the high part of the caller's A comes first, so that
/// mirroring the product changes no bit.
template <bool Mirrored, class Add>
__device__ __forceinline__ void for_small_products(Add add) {
  add(middle_part, middle_part);
#pragma unroll
  for (const bf16_part lower : {middle_part, low_part}) {
    add(Mirrored ? lower : high_part, Mirrored ? high_part : lower);
    add(Mirrored ? high_part : lower, Mirrored ? lower : high_part);
  }
}

/// A number whose top byte rises with a finite item's exponent, and is 0 for any other item.
__device__ inline std::uint32_t peak_code(float item) {
  return (__float_as_uint(item) * 2) + (1U << 24);
}

/// Whether `bf16x6` could overflow in a slab of finite items with this largest `peak_code`. The
/// scale takes 32 bits of a product's range and a slab's 256 terms take 8, which leaves 2^43 for
/// each item.
__device__ inline bool may_overflow(std::uint32_t peak) { return peak >= peak_code(0x1p43F); }

/// Splits two items, and raises `peak` to their codes.
__device__ inline void split_in_three(float first, float second, std::uint32_t (&parts)[3],
                                      std::uint32_t& peak) {
  peak = larger(peak, larger(peak_code(first), peak_code(second)));
  first = __fmul_rn(first, bf16x6_scale);
  second = __fmul_rn(second, bf16x6_scale);
#pragma unroll
  for (std::uint32_t& part : parts) part = take_part<true>(first, second);
}

/// Splits a run of 8 items, and stores its parts two vectors apart.
__device__ inline void store_in_three(const float (&items)[8], uint4* to, std::uint32_t& peak) {
  std::uint32_t pairs[4][3];
#pragma unroll
  for (int i = 0; i < 4; ++i) split_in_three(items[2 * i], items[(2 * i) + 1], pairs[i], peak);
#pragma unroll
  for (int part = 0; part < 3; ++part)
    to[2 * part] = {pairs[0][part], pairs[1][part], pairs[2][part], pairs[3][part]};
}

/// A slab's sum, from the sum of the products of its high parts and that of the others. The high
/// part of an infinity or a NaN is itself, and that of any other item is zero only if the item is.
/// So the first sum alone has infinities and NaNs where IEEE arithmetic puts them.
template <method Kind>
__device__ float joined_sum(float large, float small) {
  constexpr bool in_three = Kind == method::bf16x6;
  const float sum =
      isfinite(large) ? fmaf(small, in_three ? 1 : 1 / f16x3_low_scale, large) : large;
  return in_three ? __fmul_rn(sum, 1 / (bf16x6_scale * bf16x6_scale)) : sum;
}

/// Replaces the sums of a slab that are not finite with sums taken in f64. The warp has `Across`
/// tensor-core results side by side, and this lane gives the slab's first items in its rows of A
/// and its columns of B. The whole warp must call it.
template <int Across>
__device__ __forceinline__ void redo_in_f64(float* sums, const float* const (&rows)[2],
                                            const float* const (&columns)[Across],
                                            std::int64_t a_k_stride, std::int64_t b_k_stride,
                                            int depth) {
  bool failed = false;
#pragma unroll
  for (int i = 0; i < 4 * Across; ++i) failed |= !isfinite(sums[i]);
  if (__any_sync(all_lanes, static_cast<int>(failed)) == 0) return;
  double wide[Across][4] = {};
  const int deepest = __reduce_max_sync(all_lanes, depth);
  constexpr int steps = 4;
#pragma unroll 1
  for (int first = 0; first < deepest; first += 4 * steps) {
    float items[steps][2 + Across];  // All the loads go out before the first is used.
#pragma unroll
    for (int index = 0; index < steps * (2 + Across); ++index) {
      const int line = index % (2 + Across);
      const int k = first + (index / (2 + Across) * 4) + (lane_index() % 4);
      const float* from =
          line < 2 ? rows[line] + (k * a_k_stride) : columns[line - 2] + (k * b_k_stride);
      items[index / (2 + Across)][line] = k < depth ? __ldg(from) : 0;
    }
    __syncwarp();
#pragma unroll
    for (int index = 0; index < steps * Across; ++index) {
      const float* step = items[index / Across];
      mma_16x8x4(wide[index % Across], {step[0], step[1]}, step[2 + (index % Across)]);
    }
  }
#pragma unroll
  for (int i = 0; i < 4 * Across; ++i)
    sums[i] = isfinite(sums[i]) ? sums[i] : static_cast<float>(wide[i / 4][i % 4]);
}

}  // namespace warpwright::detail::gemm::gpu

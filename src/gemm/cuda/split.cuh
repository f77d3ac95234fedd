#pragma once

#include <cstdint>
#include <type_traits>

#include <warpwright/detail/ptx/convert.cuh>
#include <warpwright/detail/ptx/warp.cuh>
#include <warpwright/float16.hpp>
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
  const auto halves = bit_cast<ushort2>(pair);
  using half = std::conditional_t<Bfloat, bfloat16, float16>;
  first -= static_cast<float>(bit_cast<half>(halves.x));
  second -= static_cast<float>(bit_cast<half>(halves.y));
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

__device__ inline void split_in_three(float first, float second, std::uint32_t (&parts)[3]) {
  first = __fmul_rn(first, bf16x6_scale);
  second = __fmul_rn(second, bf16x6_scale);
  parts[high_part] = take_part<true>(first, second);
  parts[middle_part] = take_part<true>(first, second);
  parts[low_part] = take_part<true>(first, second);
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

/// A number whose top byte rises with a finite item's exponent, and is 0 for any other item.
__device__ inline std::uint32_t peak_code(float item) {
  return (__float_as_uint(item) * 2) + (1U << 24);
}

/// Whether `bf16x6` could overflow in a slab of finite items, given the largest `peak_code` that
/// each lane has seen of A and of B. The whole warp must call it.
__device__ inline bool may_overflow(std::uint32_t a_peak, std::uint32_t b_peak) {
  // Magnitudes are under 2 to these powers.
  const int a = static_cast<int>(__reduce_max_sync(all_lanes, a_peak) >> 24) - 127;
  const int b = static_cast<int>(__reduce_max_sync(all_lanes, b_peak) >> 24) - 127;
  // The scale takes 16 bits of each item's range, and a slab's 256 terms take 8 of the sum's.
  return larger(a, b) > 127 - 16 || a + b > 127 - 32 - 8;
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
#pragma unroll 2
  for (int first = 0; first < deepest; first += 4) {
    const int k = first + (lane_index() % 4);
    const auto item = [&](const float* line, std::int64_t stride) -> double {
      return k < depth ? __ldg(line + (k * stride)) : 0;
    };
    const double a[2] = {item(rows[0], a_k_stride), item(rows[1], a_k_stride)};
#pragma unroll
    for (int j = 0; j < Across; ++j) mma_16x8x4(wide[j], a, item(columns[j], b_k_stride));
  }
#pragma unroll
  for (int i = 0; i < 4 * Across; ++i)
    sums[i] = isfinite(sums[i]) ? sums[i] : static_cast<float>(wide[i / 4][i % 4]);
}

}  // namespace warpwright::detail::gemm::gpu

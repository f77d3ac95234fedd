#pragma once

#include <cstdint>
#include <type_traits>

#include <warpwright/detail/ptx/convert.cuh>
#include <warpwright/float16.hpp>

#include "gemm/cuda/job.hpp"

// How f32 items become the 16-bit parts that tensor cores multiply. `bf16x6` follows Henry, Tang
// and Heinecke, "Leveraging the bfloat16 artificial intelligence datatype for higher-precision
// computations", 2019. `f16x3` follows Ootomo and Yokota, "Recovering single precision accuracy
// from tensor cores while surpassing the FP32 theoretical peak performance", 2022.

namespace warpwright::detail::gemm::gpu {

/// Items are split in runs of this many, which make one vector of each part.
inline constexpr int run_items = 8;

/// Rounds a run to 16 bits, and leaves in `items` what the rounding lost, which f32 holds exactly.
template <bool Bfloat>
__device__ uint4 take_part(float (&items)[run_items]) {
  std::uint32_t pairs[run_items / 2];
#pragma unroll
  for (int i = 0; i < run_items / 2; ++i) {
    pairs[i] = pack_halves<Bfloat>(items[2 * i], items[(2 * i) + 1]);
    const auto halves = bit_cast<ushort2>(pairs[i]);
    using half = std::conditional_t<Bfloat, bfloat16, float16>;
    items[2 * i] -= static_cast<float>(bit_cast<half>(halves.x));
    items[(2 * i) + 1] -= static_cast<float>(bit_cast<half>(halves.y));
  }
  return bit_cast<uint4>(pairs);
}

/// The parts of `bf16x6`, in the order that they are packed and first multiplied.
enum bf16_part : std::uint8_t { middle_part, high_part, low_part };

__device__ inline void split_in_three(float (&items)[run_items], uint4 (&parts)[3]) {
#pragma unroll
  for (float& item : items) item = __fmul_rn(item, 1 << bf16x6_scale);
  parts[high_part] = take_part<true>(items);
  parts[middle_part] = take_part<true>(items);
  parts[low_part] = take_part<true>(items);
}

}  // namespace warpwright::detail::gemm::gpu

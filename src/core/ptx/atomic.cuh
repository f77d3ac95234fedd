#pragma once

#include <warpwright/detail/core/cuda_requirements.cuh>

namespace warpwright::detail {

/// Returns the old value in global memory, or 0 if the addition is not `wanted`. It has no branch,
/// so several can be under way at once.
// NOLINTNEXTLINE(readability-non-const-parameter): it cannot see into inline PTX.
__device__ inline unsigned long long atomic_add_if(bool wanted, unsigned long long* address,
                                                   unsigned long long term) {
  unsigned long long old = 0;
  asm volatile(
      "{\n .reg .pred wanted;\n setp.ne.b32 wanted, %1, 0;\n"
      "@wanted atom.relaxed.gpu.global.add.u64 %0, [%2], %3;\n}"
      : "+l"(old)
      : "r"(static_cast<int>(wanted)), "l"(address), "l"(term));
  return old;
}

}  // namespace warpwright::detail

#pragma once

#include <cstdint>
#include <string_view>

#include <warpwright/detail/core/offsets.hpp>
#include <warpwright/detail/core/runtime.cuh>

// Kernels check offsets as they use them, and by then other blocks may have written output. An
// in-place call therefore checks all the offsets first, so that bad offsets leave its input intact.

namespace warpwright::detail {

/// Offsets that each thread reads, so that several loads are in flight.
inline constexpr int checked_per_thread = 8;

template <int Threads>
__global__ void __launch_bounds__(Threads)
    check_offsets_kernel(const offset_table offsets, unsigned* bad, const unsigned* wanted) {
  if (wanted != nullptr && *wanted == 0) return;
  constexpr std::int64_t share = Threads * checked_per_thread;
  for (std::int64_t first = (blockIdx.x * share) + threadIdx.x; first <= offsets.segments;
       first += gridDim.x * share) {
    std::int64_t loaded[checked_per_thread];
#pragma unroll
    for (int i = 0; i < checked_per_thread; ++i)
      loaded[i] = offsets[smaller(first + (i * Threads), offsets.segments)];
#pragma unroll
    for (int i = 0; i < checked_per_thread; ++i) {
      const std::int64_t index = first + (i * Threads);
      if (index <= offsets.segments && !offsets.check(index, loaded[i])) *bad = 1;
    }
  }
}

/// Reports bad offsets, and sets `*bad` if there are any. With `wanted`, it does so only if an
/// earlier kernel has set that word.
template <int Threads = 256>
void check_offsets(const context& ctx, std::string_view operation, const offset_table& offsets,
                   unsigned* bad, const unsigned* wanted = nullptr) {
  constexpr std::int64_t enough_blocks = 1024;
  const auto blocks = divide_up<std::int64_t>(offsets.segments + 1, Threads * checked_per_thread);
  launch(operation, check_offsets_kernel<Threads>,
         {.blocks = static_cast<int>(smaller(blocks, enough_blocks)), .threads = Threads},
         ctx.stream(), offsets, bad, wanted);
}

}  // namespace warpwright::detail

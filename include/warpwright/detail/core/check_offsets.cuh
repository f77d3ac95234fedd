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
    check_offsets_kernel(const offset_table offsets, unsigned* bad) {
  const std::int64_t first =
      (std::int64_t{blockIdx.x} * Threads * checked_per_thread) + threadIdx.x;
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

/// Reports bad offsets, and sets `*bad` if there are any.
template <int Threads = 256>
void check_offsets(const context& ctx, std::string_view operation, const offset_table& offsets,
                   unsigned* bad) {
  const auto blocks = divide_up<std::int64_t>(offsets.segments + 1, Threads * checked_per_thread);
  launch(operation, check_offsets_kernel<Threads>,
         {.blocks = static_cast<int>(blocks), .threads = Threads}, ctx.stream(), offsets, bad);
}

}  // namespace warpwright::detail

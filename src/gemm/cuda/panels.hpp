#pragma once

#include <cstddef>

#include "gemm/cuda/route.hpp"

// A product runs in panels where it would need too much scratch, or have too many tiles.

namespace warpwright::detail::gemm::gpu {

/// TMA's coordinates, and kernels' counts of rows, columns and tiles, have 32 bits.
inline constexpr std::int64_t max_count = std::int64_t{1} << 30;

/// Where a panel's buffers lie in the scratch.
struct panel_scratch {
  panel_scratch() = default;
  panel_scratch(const problem& given, const route& chosen);

  std::size_t bytes = 0;
  std::size_t packed_a = 0;
  std::size_t packed_b = 0;
  std::size_t a_peaks = 0;
  std::size_t b_peaks = 0;
  std::size_t split_k_sums = 0;
};

/// Sets `chosen.panel` and `chosen.panel_outers`.
void cut_into_panels(const problem& given, route& chosen, std::size_t scratch_limit);

job_output output_of(const destination& c, std::int64_t m, std::int64_t n);

/// The job of a panel's main kernel. It reads the packed copies, and writes the pieces of split-K,
/// at these places in `scratch`.
gemm_job job_for(const problem& panel, const route& chosen, const panel_scratch& places,
                 std::byte* scratch);

}  // namespace warpwright::detail::gemm::gpu

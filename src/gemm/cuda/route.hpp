#pragma once

#include <cstddef>
#include <cstdint>

#include "gemm/cuda/job.hpp"

namespace warpwright::detail::gemm::gpu {

enum class engine : std::uint8_t { fma, f64_mma, tiny, thin, mma, wgmma };

/// How a product is to run on a GPU.
struct route {
  method how;
  engine runs_on;
  /// The tile that the caller asked for.
  gemm_tile tile;
  std::int64_t split_k_depth;
  int k_parts;
  /// Sums that are not finite get a second pass; see `split_output`.
  bool redoes;
  bool packs_a;
  bool packs_b;
  /// The size of the panels in which the product runs.
  product_part panel;
};

/// `whole` may be mirrored.
route choose_route(const product& whole, const gemm_options& options, bool has_wgmma);

void trace(const context& ctx, const product& whole, const route& chosen);

/// Where a panel's buffers lie in the scratch.
struct panel_scratch {
  panel_scratch(const product& whole, const route& chosen);

  std::size_t bytes = 0;
  std::size_t packed_a = 0;
  std::size_t packed_b = 0;
  std::size_t row_peaks = 0;
  std::size_t column_peaks = 0;
  std::size_t marked = 0;
  std::size_t marked_count = 0;
  std::size_t split_k_sums = 0;
};

}  // namespace warpwright::detail::gemm::gpu

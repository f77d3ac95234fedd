#pragma once

#include <cstddef>
#include <cstdint>

#include "gemm/product.hpp"

namespace warpwright::detail::gemm::cpu {

/// One thread's way to multiply a block of C, over all of k.
struct block_multiplier {
  /// The register tile; blocks cut at multiples of it waste nothing.
  int tile_rows;
  int tile_columns;
  std::size_t (*scratch_bytes)(std::int64_t m, std::int64_t n, std::int64_t k);
  /// `block` is one matrix, and `scratch` is aligned.
  void (*multiply)(const product& block, std::byte* scratch);
};

/// For this CPU's vectors.
block_multiplier choose_block_multiplier(dtype input);

}  // namespace warpwright::detail::gemm::cpu

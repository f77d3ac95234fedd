#pragma once

#include <cstddef>
#include <cstdint>

#include "gemm/product.hpp"

namespace warpwright::detail::gemm::cpu {

/// How the terms of an item of C are added up.
enum class summation : std::uint8_t {
  /// One fused multiply-add chain in order of k.
  chain,
  /// A chain from zero for each slab of 256 of k. The slabs' sums are then added in order.
  slabs,
};

/// One thread's way to multiply a block of C, over all of k.
struct block_multiplier {
  /// The register tile; blocks cut at multiples of it waste nothing.
  int tile_rows;
  int tile_columns;
  std::size_t (*scratch_bytes)(std::int64_t m, std::int64_t n, std::int64_t k);
  /// `block` is one matrix, and `scratch` is aligned.
  void (*multiply)(const product& block, summation how, std::byte* scratch);
  /// Runs the epilogue on one row of a product whose sums are f32.
  void (*finish_row)(const float* sums, std::int64_t columns, const destination& c);
};

/// For this CPU's vectors.
block_multiplier choose_block_multiplier(dtype input);

}  // namespace warpwright::detail::gemm::cpu

#pragma once

#include <cstdint>

#include "gemm/cpu/micro_kernels.hpp"
#include "gemm/product.hpp"

namespace warpwright::detail::gemm::cpu {

/// The items of k in a slab: enough to hide a tile's start and end. It decides the results' bits.
inline constexpr std::int64_t slab_depth = 256;
/// The items of k in a part. Adding up its 64 slabs in f32 loses less than their chains do. It
/// decides the results' bits.
inline constexpr std::int64_t part_depth = 16384;

/// How the terms of an item of C are added up.
enum class summation : std::uint8_t {
  /// One fused multiply-add chain in order of k.
  chain,
  /// A chain from zero for each slab. A part's slabs are added in order, and then the parts, in
  /// f64.
  slabs,
};

enum class kernel : std::uint8_t {
  tiles,  ///< A vector holds neighbouring columns of one product.
  lanes,  ///< A vector holds the same item of neighbouring products of a batch.
};

/// How one thread multiplies a block of C. Only `sums` changes a bit.
struct method {
  summation sums;
  kernel runs_on;
  /// The items of k in one pass. It divides `slab_depth`.
  std::int64_t pass_depth;
  /// For tiles: the columns of B that each row of A meets before the next row does.
  std::int64_t band;
  /// An operand that is not packed is read where it lies.
  bool packs_a;
  bool packs_b;
};

struct route {
  /// The caller's products, or their transposes.
  product_stack stack;
  method how = {};
  /// For the end of k that is shorter than a piece.
  method how_for_rest = {};
  /// Split-K: the depth of the pieces that are multiplied as a batch and then added, or 0.
  std::int64_t piece_depth = 0;
  /// Split-K: the pieces in one task.
  std::int64_t task_pieces = 0;
  /// One task's share of C.
  product_part block = {};
  int threads = 1;
};

/// `count` pieces of one matrix's k, each `depth` deep, as a batch that writes row-major f32 sums.
product pieces_of(const product& matrix, std::int64_t count, std::int64_t depth, float* sums);

route choose_route(const context& ctx, const product_stack& given, precision mode,
                   vector_shape vectors);

void trace(const context& ctx, const route& chosen);

}  // namespace warpwright::detail::gemm::cpu

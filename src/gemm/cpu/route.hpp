#pragma once

#include <cstdint>

#include "gemm/cpu/micro_kernels.hpp"
#include "gemm/product.hpp"
#include "gemm/summation.hpp"

namespace warpwright::detail::gemm::cpu {

inline constexpr std::int64_t slab_depth = in_slabs.slab_depth;
inline constexpr std::int64_t part_depth = in_slabs.part_depth;

enum class kernel : std::uint8_t {
  tiles,  ///< A vector holds neighbouring columns of one product.
  lanes,  ///< A vector holds the same item of neighbouring products of a batch.
};

/// How one thread multiplies a block of C. Only `sums` changes a bit.
struct method {
  /// `in_slabs` or `one_chain`.
  summation sums;
  kernel runs_on;
  /// The items of k in one pass. It divides `slab_depth`.
  std::int64_t pass_depth;
  /// For tiles: the columns of B that each row of A meets before the next row does.
  std::int64_t band;
  /// An operand that is not packed is read where it lies.
  bool packs_a;
  bool packs_b;
  /// Lines that are contiguous along k are transposed in registers, in one pass over all of k.
  bool reads_lines = false;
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
  /// Split-K: the tasks of one block. The last may have a short piece more than the others.
  std::int64_t block_tasks = 0;
  /// Split-K: the tasks that are multiplied before their sums are added, and the threads that add.
  std::int64_t wave_tasks = 0;
  int adders = 1;
  /// One task's share of C.
  product_part block = {};
  int threads = 1;
};

/// `count` pieces of one matrix's k, each `depth` deep, as a batch that writes row-major sums.
product pieces_of(const product& matrix, std::int64_t count, std::int64_t depth, void* sums);

route choose_route(const context& ctx, const product_stack& given, precision mode,
                   vector_shape vectors, bool underflows);

void trace(const context& ctx, const route& chosen);

}  // namespace warpwright::detail::gemm::cpu

#pragma once

#include <cstdint>

#include "gemm/product.hpp"

// The loops that move items: from an operand into packed sums, and from sums into C.

namespace warpwright::detail::gemm::cpu {

struct source_matrix {
  const void* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

/// For the items of one dtype. Their sums are f64 if they are, and else f32.
struct item_movers {
  /// Widens a matrix into row-major sums whose rows are `pitch` apart.
  void (*pack)(const source_matrix& from, void* sums, std::int64_t pitch);
  /// Runs the epilogue on row-major sums with no gaps.
  void (*finish)(const void* sums, std::int64_t rows, std::int64_t columns, const destination& c);
};

/// For this CPU's vectors.
item_movers choose_movers(dtype items);

}  // namespace warpwright::detail::gemm::cpu

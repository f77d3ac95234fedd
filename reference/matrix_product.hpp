#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <warpwright/gemm.hpp>

#include "reference/dense_array.hpp"
#include "reference/segmented.hpp"

namespace warpwright::reference {

/// `alpha * a * b + beta * c + bias`. The views are on the CPU and have three axes; a batch of 1
/// serves all.
struct matrix_product {
  array_view a;
  array_view b;
  /// Row-major, and needed only if `beta` is not 0.
  const dense_array* c = nullptr;
  double alpha = 1;
  double beta = 0;
  /// An item for each column, or null.
  const dense_array* bias = nullptr;

  std::int64_t batches() const { return std::max(a.layout.extent(0), b.layout.extent(0)); }
  std::int64_t m() const { return a.layout.extent(1); }
  std::int64_t n() const { return b.layout.extent(2); }
  std::int64_t k() const { return a.layout.extent(2); }
};

/// What `precision::ieee` must give, bit for bit; row-major.
dense_array fma_chain(const matrix_product& product, dtype output);

/// What the default must give for f64, and for every dtype on the CPU: a chain for each 256 of k,
/// added for each 16,384, and those in f64 for each 2^20 and then for all.
dense_array fma_slabs(const matrix_product& product, dtype output);

/// Rows of a product in f64 or better: all of them, or an even sample if that would take long.
class exact_rows {
 public:
  explicit exact_rows(const matrix_product& product);

  /// An item of the row-major `result` is wrong if it is further off than `mode`'s rounding
  /// explains. The error is that of all the rows, in the Euclidean norm, less the items that
  /// rightly overflow.
  comparison compare(const dense_array& result, precision mode) const;

 private:
  dtype input_;
  std::int64_t n_;
  std::int64_t k_;
  /// Counted through the batch.
  std::vector<std::int64_t> rows_;
  std::vector<long double> values_;
  /// The sums of the terms' magnitudes.
  std::vector<double> scales_;
};

}  // namespace warpwright::reference

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <ostream>
#include <vector>

#include "reference/generate.hpp"
#include "reference/matrix_product.hpp"
#include "tests/support/device_test.hpp"
#include "tests/support/guarded.hpp"

namespace warpwright::testing {

using reference::dense_array;
using reference::distribution;

/// How a batch of matrices lies in memory.
struct placing {
  bool column_major = false;
  /// The leading dimension and the batch stride are rounded up to multiples of this.
  std::int64_t multiple = 1;
  /// Items between a 256-byte boundary and the first.
  std::int64_t offset = 0;
  /// From one item of a row (or column) to the next; it may be negative.
  std::int64_t step = 1;
};

/// Leading dimensions that the GPU's vector copies can take.
inline constexpr placing aligned_rows{.multiple = 8};
inline constexpr placing aligned_columns{.column_major = true, .multiple = 8};

struct product_case {
  dtype input;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  gemm_options options = {};
  placing a = {};
  placing b = {};
  placing c = {};
  /// Left out, the input's.
  std::optional<dtype> output = std::nullopt;
  std::int64_t batches = 1;
  bool one_a = false;
  bool one_b = false;
  /// The dtype of the bias, if there is one.
  std::optional<dtype> bias = std::nullopt;
  /// For groups of rows: the matrices of B.
  std::optional<std::int64_t> b_batches = std::nullopt;

  dtype output_type() const { return output.value_or(input); }
  layout a_shape() const { return {one_a ? 1 : batches, m, k}; }
  layout b_shape() const { return {b_batches.value_or(one_b ? 1 : batches), k, n}; }
  layout c_shape() const { return {batches, m, n}; }
};

std::ostream& operator<<(std::ostream& stream, const product_case& each);

/// A case's matrices, each row-major with no gaps.
struct product_data {
  dense_array a;
  dense_array b;
  dense_array c;
  dense_array bias = {dtype::f32, 0};

  reference::matrix_product product(const product_case& each) const;
};

product_data random_data(const product_case& each, distribution kind = distribution::gaussian,
                         std::uint64_t seed = 1);
/// Whole numbers from `-most` to `most`.
product_data integer_data(const product_case& each, int most);

void set_item(const dense_array& items, std::int64_t index, double value);
void set_all(const dense_array& items, double value);

using multiplier = std::function<void(const array_view& a, const array_view& b,
                                      const output_view& c, const gemm_options&)>;

/// Places the matrices between NaNs, multiplies, and gives C without its gaps. Fails the test if
/// anything else has changed. Left out, `multiply` is `gemm`.
dense_array multiply_placed(const context& ctx, const product_case& each, const product_data& data,
                            const multiplier& multiply = {});

/// `rows` x `columns` items of a row-major `matrix` that is `width` wide, from its item `first`.
/// They lie at the top left of a matrix of zeros, of `shape`.
dense_array corner_of(const dense_array& matrix, std::int64_t width, std::int64_t first,
                      std::int64_t rows, std::int64_t columns, const layout& shape);

/// Draws a placing for a property test: mostly one without gaps, or one that vectors can take.
placing any_placing();

::testing::AssertionResult same_items(const dense_array& got, const dense_array& wanted);

/// Bit for bit for `ieee` and for f64, and else within its rounding of the exact answer.
::testing::AssertionResult multiplies_right(const context& ctx, const product_case& each,
                                            const product_data& data);
inline ::testing::AssertionResult multiplies_right(const context& ctx, const product_case& each) {
  return multiplies_right(ctx, each, random_data(each));
}

/// Options that between them reach every kind of kernel for this dtype.
std::vector<gemm_options> every_path(dtype input, device_kind device);

}  // namespace warpwright::testing

#pragma once

#include <gtest/gtest.h>

#include <array>
#include <optional>
#include <vector>

#include "reference/generate.hpp"
#include "reference/reduce.hpp"
#include "tests/support/device_test.hpp"
#include "tests/support/guarded.hpp"

namespace warpwright::testing {

using reference::dense_array;
using reference::distribution;
using reference::generate;
using reference::scalar;

inline constexpr std::array float_dtypes{dtype::f16, dtype::bf16, dtype::f32, dtype::f64};
inline constexpr std::array all_distributions{distribution::gaussian, distribution::wide,
                                              distribution::any_finite};

struct variation {
  /// Left out, the usual result dtype.
  std::optional<dtype> output = std::nullopt;
  reduce_options options = {};
  /// Items between a 256-byte boundary and the input.
  std::size_t offset = 0;
};

/// Reduces a view that is already on the device, into a guarded output.
std::vector<scalar> reduce_resident(const context& ctx, const array_view& input, op operation,
                                    const variation& how = {});

/// Reduces a guarded copy of contiguous host items, and checks that the copy is left unchanged.
std::vector<scalar> reduce_copy(const context& ctx, const array_view& items, op operation,
                                const variation& how = {});

/// Whether `input`, on the device, gives the reference's bits for `items` under each operation.
::testing::AssertionResult agrees(const context& ctx, const array_view& input,
                                  const array_view& items, const std::vector<op>& operations,
                                  const variation& how = {});

/// The same for a guarded copy of `items`.
::testing::AssertionResult agrees(const context& ctx, const array_view& items,
                                  const std::vector<op>& operations, const variation& how = {});

/// The operations whose results are correctly rounded.
std::vector<op> exact_ops();
std::vector<op> extremum_ops();
/// Both lists, or only the first for an empty array.
std::vector<op> determined_ops(std::int64_t count = 1);

/// `values`, each rounded to the float type.
dense_array floats(dtype type, const std::vector<double>& values);

template <number T>
std::vector<scalar> just(T value) {
  return {scalar::of(value)};
}

}  // namespace warpwright::testing

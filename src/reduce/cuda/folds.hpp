#pragma once

#include "reduce/call.hpp"

// The kinds of fold. Each has a file of kernels to itself, to build in parallel.

namespace warpwright::detail::reduce::gpu {

struct fold_call {
  const context& ctx;
  std::string_view title;
  const slicing& slices;
  const result_array& results;
};

/// Sums and means of floats, and the sums of the squares or products of those narrower than f64.
void sum_floats(const fold_call& call);
/// For the f32 and f64 calls of which `gathers_line` is true.
void sum_gathered_products(const fold_call& call);
/// Sums and means of integers, and their squares or products modulo 2^64.
void sum_integers(const fold_call& call);
/// Every other sum of squares or products, and all variances.
void sum_moments(const fold_call& call);
void pick_extrema(const fold_call& call);

}  // namespace warpwright::detail::reduce::gpu

#pragma once

#include <cmath>
#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/exact/float_pair.hpp>

#include "core/number_traits.hpp"
#include "exact/proof.hpp"

// A correctly rounded answer is unique, so any path that can prove its answer may give it. Here
// sums are kept in one or two f64, with enough beside them to show that they are exact or to bound
// their error. A result stands if both ends of that bound round alike; the rare one that does not
// is redone in the superaccumulator.

namespace warpwright::detail::exact {

/// Exact unless it overflows or underflows.
WARPWRIGHT_HOST_DEVICE inline float_pair two_product(double a, double b) {
#ifdef __CUDA_ARCH__
  const double product = __dmul_rn(a, b);  // Never fused with a later addition.
#else
  const double product = a * b;
#endif
  return {product, fma(a, b, -product)};
}

/// Marks an output whose result is yet to be recomputed. No real result has these bits.
inline constexpr std::uint64_t undecided = ~std::uint64_t{0};

}  // namespace warpwright::detail::exact

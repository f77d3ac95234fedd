#pragma once

#include <cstdint>
#include <span>

#include "reference/scalar.hpp"

namespace warpwright::reference {

/// The documented bound.
inline constexpr double softmax_ulps = 4;

/// A slice's softmax and its logarithms, in the C library's `long double`. Each function gives a
/// result's error in ulps, as the bound measures it. A wrong infinity or NaN has an infinite error.
class softmax_slice {
 public:
  explicit softmax_slice(std::span<const long double> items);

  double softmax_error(long double item, const scalar& got) const;
  double log_softmax_error(long double item, const scalar& got) const;
  double logsumexp_error(const scalar& got) const;

 private:
  /// NaN if any item is.
  long double peak_;
  /// The sum of `exp(item - peak)`, less the peak's own 1. It is NaN unless the peak is finite.
  long double others_ = 0;
};

}  // namespace warpwright::reference

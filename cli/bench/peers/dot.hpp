#pragma once

#include <climits>
#include <optional>

#include "cli/bench/peers/reduce.hpp"

namespace warpwright::cli::peers {

/// Two contiguous vectors, and their dot product in the same memory.
struct dot_operands {
  array_view a;
  array_view b;
  output_view result;

  bool suit_blas() const {
    return (a.type == dtype::f32 || a.type == dtype::f64) && a.layout.size() <= INT_MAX;
  }
  int n() const { return static_cast<int>(a.layout.size()); }
};

// Both round as they add. Without the library, or unless the operands suit it, there is no peer.

std::optional<peer> cublas_dot(const context& ctx, const dot_operands& operands);
std::optional<peer> openblas_dot(const context& ctx, const dot_operands& operands);

}  // namespace warpwright::cli::peers

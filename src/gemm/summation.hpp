#pragma once

#include <cstdint>

#include <warpwright/dtype.hpp>
#include <warpwright/host_device.hpp>

// The order in which the terms of an item of C are added. k is cut at fixed places, so the order is
// the same whether one thread sums the pieces or many do, and the error does not grow with K.

namespace warpwright::detail::gemm {

/// The dtype in which slabs and parts are summed.
constexpr dtype sum_type(dtype input) { return input == dtype::f64 ? dtype::f64 : dtype::f32; }

/// A slab is summed from zero, as one chain. A part's slabs are added in order, in the same
/// precision. The parts are then added by `part_total`. Depths count items of k.
struct summation {
  std::int64_t slab_depth;
  std::int64_t part_depth;

  friend bool operator==(const summation&, const summation&) = default;
};

/// For f32 and f64 sums that round to nearest. A slab is deep enough to hide a tile's start and
/// end, and adding up a part's 64 slabs loses less than their chains do.
inline constexpr summation in_slabs{256, 16384};

/// Deeper than any array.
inline constexpr summation one_chain{std::int64_t{1} << 61, std::int64_t{1} << 61};

/// Adds the sums of parts in f64: those of a run in order, and then the runs in order.
struct part_total {
  static constexpr int run_parts = 64;

  // Adding to -0 changes no number, not even a zero.
  double earlier_runs = -0.0;
  double run = -0.0;

  /// `index` counts the parts from 0.
  WARPWRIGHT_HOST_DEVICE void add(double part, std::int64_t index) {
    if (index % run_parts == 0) *this = {value()};
    run += part;
  }

  WARPWRIGHT_HOST_DEVICE double value() const { return earlier_runs + run; }
};

}  // namespace warpwright::detail::gemm

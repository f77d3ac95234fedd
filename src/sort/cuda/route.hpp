#pragma once

#include "sort/cuda/sample/shape.hpp"

namespace warpwright::detail::sort::gpu {

/// The kernels that a sort runs, in this order. Rows of one length need only one of them. Offsets
/// hide the lengths from the host, so every kernel runs that some segment could need.
struct route {
  /// A sort by offsets whose output is its input checks the offsets before it writes anything.
  bool checks_first = false;
  /// A warp's bitonic network. With offsets, it also lists the longer segments.
  bool networks = false;
  /// A block's radix sort, for each of `medium_lengths`.
  bool blocks[2] = {};
  /// A pass over memory for each digit.
  bool passes = false;
  std::optional<sample::sort_shape> sample_sort = {};
  /// A whole array of bare bytes needs only counting.
  bool counts_bytes = false;
};

route choose_route(const context& ctx, const sort_job& job);

}  // namespace warpwright::detail::sort::gpu

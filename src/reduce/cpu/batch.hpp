#pragma once

#include <cstdint>

#include "reduce/cpu/lane_kernels.hpp"
#include "reduce/cpu/slices.hpp"

namespace warpwright::detail::reduce::cpu {

/// Up to `batch_lanes` consecutive results, and where their slices lie.
struct batch {
  batch(const slice_set& slices, const reduction& wanted, std::int64_t first_result, int count);

  std::int64_t first;
  int lanes;
  /// The most items in any of the slices.
  std::int64_t longest;
  /// None of `tops` is higher.
  std::int64_t highest = 0;
  /// Each slice's length, and the offset of its first item. They are left unset if nothing needs
  /// them.
  std::int64_t counts[batch_lanes];
  std::int64_t tops[batch_lanes];
};

/// Folds the items of a batch's slices whose indices are in `rows`.
void fold_batch(const slice_set& slices, const reduction& wanted, const lane_kernels& kernels,
                const batch& results, row_range rows, lane_states& states);

}  // namespace warpwright::detail::reduce::cpu

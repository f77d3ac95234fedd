#pragma once

#include <cstdint>

#include "exact/result.hpp"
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
  /// Where the set `selects`, `tops` has indices instead of offsets. An origin then replaces the
  /// items that are left out. It is its slice's first kept item if the operation needs that.
  std::uint64_t origins[batch_lanes];
  std::int64_t origin_indices[batch_lanes];
};

/// Folds the items of a batch's slices whose indices are in `rows`.
void fold_batch(const slice_set& slices, const reduction& wanted, const lane_kernels& kernels,
                const batch& results, row_range rows, lane_states& states);

// The halves of the two above that serve where the set `selects`.
void describe_selected(const slice_set& slices, const reduction& wanted, batch& results);
void fold_selected(const slice_set& slices, const lane_kernels& kernels, const batch& results,
                   row_range rows, lane_states& states);

/// Calls `fold(index, most, to)`, which folds up to `most` rows into the states `to` and returns
/// how many it took, until some lanes have had all those of their `count` rows that are in `rows`.
template <class Fold>
void fold_in_pieces(const lane_kernels& kernels, row_range rows, int first_lane, int lanes,
                    std::int64_t count, int piece, lane_states& states, lane_states& spare,
                    Fold fold) {
  const std::int64_t end = smaller(count, rows.end);
  std::int64_t index = rows.begin;
  do {
    const bool is_first = index == rows.begin;
    index += fold(index, static_cast<int>(smaller<std::int64_t>(end - index, piece)),
                  is_first ? states : spare);
    if (!is_first) kernels.merge(states, spare, first_lane, lanes);
  } while (index < end);
}

}  // namespace warpwright::detail::reduce::cpu

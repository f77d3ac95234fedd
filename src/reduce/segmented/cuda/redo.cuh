#pragma once

#include <cstdint>

#include <warpwright/detail/core/scratch.hpp>

#include "reduce/segmented/call.hpp"

namespace warpwright::detail::segmented::gpu {

/// The results that no estimate could decide. Each is marked in the output, where one last kernel
/// finds it and sums its slice exactly. Huge slices are listed as well, so that the whole grid can
/// share them.
struct redo_list {
  /// A listed slice has at least this many bytes for each word of its entry, so an entry takes at
  /// most 0.4% of its slice's size.
  static constexpr std::int64_t huge_bytes_per_word = 2048;

  struct counts {
    unsigned any;
    unsigned listed;
  };

  counts* count;
  /// For each listed slice: its result's index, a ticket, and the words of a superaccumulator.
  std::int64_t* entries;
  int entry_words;
  std::int64_t huge_rows;
  std::int64_t capacity;

  /// Sizes the list. The caller sets its pointers afterwards.
  static redo_list plan(const segmented_call& call);

  scratch_request scratch() const {
    return {.bytes = capacity * entry_words * sizeof(std::int64_t), .zeroed_bytes = sizeof(counts)};
  }

  __device__ void add(std::int64_t index, std::int64_t rows) const {
    if (rows < huge_rows) {
      if (count->any == 0) count->any = 1;  // Stores to one address would queue in L2.
      return;
    }
    // Only bad offsets, whose segments overlap, can fill the list.
    const unsigned place = atomicAdd(&count->listed, 1);
    if (place >= capacity) return;
#pragma unroll 1
    for (int i = 0; i < entry_words; ++i)
      entries[(std::int64_t{place} * entry_words) + i] = i == 0 ? index : 0;
  }
};

void redo_undecided(const segmented_call& call, const redo_list& list);

}  // namespace warpwright::detail::segmented::gpu

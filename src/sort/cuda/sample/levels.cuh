#pragma once

#include <cstdint>

#include "sort/cuda/sample/block_sort.cuh"

// What the kernels of a sample sort are told, and what each level records for the next.

namespace warpwright::detail::sort::gpu::sample {

/// A segment lies at its final place in every buffer, and its tiles and windows are numbered on
/// from the first ones. A window is the share of a block in the last kernel.
template <class Word>
struct alignas(vector_bytes) segment_plan {
  std::int64_t begin;
  unsigned first_tile;
  unsigned tiles;
  std::int64_t length;
  unsigned first_window;
  std::int16_t buckets;
  /// All its keys are known to be equal, so it is only copied.
  bool is_equal;
  /// Keys find their buckets in a tree of splitters, and not by `even`.
  bool searches;
  linear_map<Word> even;
};

/// A key that is several splitters in a row has a bucket to itself. The other buckets between
/// those splitters are empty, so their blocks help to copy it. `sharers` is 0 for any other bucket.
struct bucket_share {
  std::uint16_t first;
  std::uint16_t sharers;
};

/// After the first level: a tile's segment, and the piece in which its first item lies.
struct tile_source {
  unsigned segment;
  unsigned tile;
  int skipped;
};

template <class Word>
struct level {
  int fan_out = 0;
  /// The entries of `trees` and `shares` for each segment: the least power of two that will do.
  int pitch = 0;
  unsigned segments = 0;
  unsigned tiles = 0;
  segment_plan<Word>* plans = nullptr;
  Word* trees = nullptr;
  bucket_share* shares = nullptr;
  tile_source* sources = nullptr;
  /// For each tile, where each bucket starts in it, and then its length.
  std::uint16_t* starts = nullptr;
};

template <class Word>
struct level_call {
  key_order<Word> order;
  sort_shape shape;
  std::int64_t row_length;
  unsigned row_tiles;
  live_count live;
  /// The level that wrote the input, if any, and the one that is running, if any.
  level<Word> parent;
  level<Word> own;
  column_move keys;
  column_move values;
  /// The last kernel writes 32-bit indices in 64 bits.
  bool widens;
  /// With several levels, the last one's segment for each window.
  unsigned* window_owners;
  unsigned windows;

  __device__ std::byte* staged_values() const {
    return reinterpret_cast<std::byte*>(staged_keys<Word>() + shape.capacity);
  }
};

/// Calls `visit(Unit{}, parts)` for a column of values. Whole words, which are usual, have their
/// one part as a constant.
template <class Visit>
__device__ __forceinline__ void with_parts(const column_move& column, Visit visit) {
  if (column.unit == column.item_bytes && column.unit >= 4)
    return column.unit == 4 ? visit(std::uint32_t{}, known_count<1>{})
                            : visit(std::uint64_t{}, known_count<1>{});
  with_unit(column.unit, [&]<class Unit>(Unit unit) {
    visit(unit, column.item_bytes / static_cast<int>(sizeof(Unit)));
  });
}

}  // namespace warpwright::detail::sort::gpu::sample

#pragma once

#include <cstddef>
#include <cstdint>

#include "sort/cuda/sample/shape.hpp"
#include "sort/job.hpp"

// How a GPU sort divides its segments among kernels, and what each kernel is given. Keys are
// widened to 32 or 64 bits, and values are moved by their size alone, so each kernel has four
// forms.

namespace warpwright::detail::sort::gpu {

inline constexpr int digit_bits = 8;
inline constexpr int digit_count = 1 << digit_bits;

/// A warp sorts segments of up to this many keys in registers, several at once if they are shorter.
inline constexpr int short_length = 256;
/// A block sorts a medium segment in shared memory: a small block up to the first length, and a
/// large block up to the second.
inline constexpr int medium_lengths[] = {2048, 8192};
inline constexpr int longest_medium = medium_lengths[1];

/// Longer segments take a pass over memory for each digit, in tiles of this length.
int tile_length(const context& ctx, const sort_job& job);
/// Tiles are counted in groups, a block to each.
inline constexpr int max_groups = 1024;

inline int digits_of(const sort_job& job) {
  return larger(divide_up(job.end_bit - job.begin_bit, digit_bits), 1);
}

/// A column as kernels move it: in pieces of `unit` bytes, the widest that its size and addresses
/// allow.
struct column_move {
  const void* from;
  void* to;
  int item_bytes;
  int unit;
};

struct key_span {
  std::int64_t begin;
  std::int64_t length;
};

struct long_segment {
  key_span keys;
  unsigned first_tile;
};

/// The lengths of the lists that the kernels make of ragged segments.
struct list_counts {
  /// Long segments in the upper half, and their tiles in the lower: one atomic reserves both.
  unsigned long long longs;
  unsigned mediums[2];
  /// With bad offsets, segments may overlap, and later kernels leave them alone.
  unsigned bad;
};

/// Rows of one length, and the lists if there are offsets.
struct sort_segments {
  std::int64_t rows;
  std::int64_t row_length;
  live_count live;
  list_counts* counts;
  key_span* mediums[2];
  long_segment* longs;
  /// For each tile, its place in `longs`.
  unsigned* tile_owners;
  /// The entries that each list can hold. Rows too have no more tiles than `tile_room`.
  std::int64_t medium_room[2];
  std::int64_t long_room;
  std::int64_t tile_room;
  int tile_length;
};

/// A sort as each stage's launcher takes it.
struct sort_launch {
  const context& ctx;
  const sort_job& job;
  sort_segments segments;
  column_move keys;
  column_move values;
};

/// Calls `function<Word, Stable>()`.
template <class Function>
void dispatch_sort(const sort_job& job, Function function) {
  if (job.keys.item_bytes == 8) {
    job.bare() ? function.template operator()<std::uint64_t, false>()
               : function.template operator()<std::uint64_t, true>();
  } else {
    job.bare() ? function.template operator()<std::uint32_t, false>()
               : function.template operator()<std::uint32_t, true>();
  }
}

/// With offsets, it also checks them and lists the longer segments.
void sort_short(const sort_launch& call);
/// `size` indexes `medium_lengths`.
void sort_medium(const sort_launch& call, int size);

std::size_t long_scratch(const sort_job& job, const sort_segments& segments);
void sort_long(const sort_launch& call, std::byte* scratch);

namespace sample {
std::size_t scratch_for(const sort_job& job, const sort_shape& shape);
void sort_rows(const sort_launch& call, const sort_shape& shape, std::byte* scratch);
}  // namespace sample

inline constexpr std::size_t byte_sort_scratch = digit_count * sizeof(std::uint64_t);
void sort_bytes(const sort_launch& call, std::byte* scratch);

}  // namespace warpwright::detail::sort::gpu

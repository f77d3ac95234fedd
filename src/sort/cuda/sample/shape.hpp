#pragma once

#include <cstddef>
#include <optional>

#include "sort/job.hpp"

// Sample sort (Frazer and McKellar, "Samplesort", 1970), for long rows of wide keys. A level cuts
// each of its segments into buckets by a sample of the keys, and those buckets are the next level's
// segments. A block then sorts each of the last level's buckets in shared memory.
//
// A level never scatters. It puts each tile in order of bucket, writes the tile back whole, and
// records where each bucket starts in it. A bucket is then one piece from each tile, which its
// reader gathers in order. So the sort is stable, no pass only counts, and every store coalesces.

namespace warpwright::detail::sort::gpu::sample {

inline constexpr int threads = 512;
inline constexpr int thread_items = 16;
inline constexpr int most_items = threads * thread_items;
/// A thread keeps the books of one bucket.
inline constexpr int most_buckets = threads;
inline constexpr int most_levels = 3;

/// A block's shared memory, apart from its staged keys and values. The line has a margin.
inline constexpr int line_margin = 64;
inline constexpr std::size_t line_bytes = (most_items + line_margin) * sizeof(unsigned);
inline constexpr std::size_t static_bytes = 8704;

struct sort_shape {
  int levels;
  /// The most buckets that each level makes of a segment.
  int fan_outs[most_levels];
  /// The items that a block can stage.
  int capacity;
  int tile_length;
  /// The mean length that the last level's buckets should have.
  int bucket_length;
  /// The keys that are sampled for each bucket.
  int oversampling;
  /// Each block of the first level draws the sample itself, which saves a launch.
  bool samples_in_tiles;
};

/// Nothing if the rows are too long for `most_levels`.
std::optional<sort_shape> shape_for(const context& ctx, const sort_job& job);

}  // namespace warpwright::detail::sort::gpu::sample

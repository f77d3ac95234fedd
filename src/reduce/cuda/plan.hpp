#pragma once

#include <cstddef>
#include <cstdint>

#include <warpwright/detail/core/launch_tables.hpp>
#include <warpwright/detail/core/scratch.hpp>

#include "reduce/call.hpp"

// How a built-in reduction is shared out on a GPU. A warp copies a tile of some slices by some
// items to its own stage in shared memory, and each lane folds a run of one slice's items from
// there. So loads coalesce whatever the strides are, and a fold knows nothing of them.

namespace warpwright::detail::reduce::gpu {

inline constexpr int block_warp_bits = 3;
inline constexpr int block_warps = 1 << block_warp_bits;
inline constexpr int block_threads = 32 * block_warps;
/// A block's stages fit in the shared memory that needs no opting in.
inline constexpr int most_stage_bytes = 6144;
/// Room for the widest superaccumulator, and for a state from each lane.
inline constexpr int least_stage_bytes = 2560;

enum class copy_kind : std::uint8_t {
  none,
  span,    ///< The tile is nearly all of one stretch of memory.
  lines,   ///< It is evenly spaced stretches.
  gather,  ///< Each unit's address is worked out.
  runs,    ///< Each slice is several long stretches, which the stage joins.
};

/// A gather works out the offsets of this many units along a tile's long side at a time, and of 32
/// along its short side. They lie in a table at the start of the stage.
inline constexpr int long_table_entries = 128;
inline constexpr int gather_table_bytes = (long_table_entries + 32) * sizeof(std::int64_t);

/// How one array's tile reaches the stage.
struct stage_plan {
  copy_kind kind = copy_kind::none;
  /// The side along which the array's items lie closest.
  side inner = reduced_side;
  /// For `gather` and `runs`: a unit is 2^unit_bits items.
  std::uint8_t unit_bits = 0;
  std::uint8_t item_bytes = 0;
  /// In the stage, in bytes.
  int base = 0;
  int steps[2] = {};
  /// For `span` and `lines`: the array and its strides in bytes, unless its slices are uneven.
  const std::byte* data = nullptr;
  std::int64_t strides[2] = {};
  /// For `lines`: the vectors that a line can touch, 2^20 over that, rounded up, the lines that a
  /// warp copies at a time, and the array's lowest address.
  int line_vectors = 0;
  int line_reciprocal = 0;
  int lines_at_once = 0;
  const std::byte* lowest = nullptr;
};

/// The slices that are too long for one warp to sum exactly. A second kernel shares them out.
struct long_list {
  /// An entry's words, which a state's words follow.
  enum word : std::uint8_t { slice, first, length, place, first_chunk, ticket, header_words };
  /// `counters::listed` counts chunks below this bit, and entries from it on.
  static constexpr int chunk_bits = 40;

  std::int64_t longest_unlisted;
  std::int64_t chunk_items;
  std::int64_t capacity;
  int entry_words;
  std::int64_t* entries;
};

/// The zeroed scratch, which the tickets follow. Every call leaves it zero.
struct counters {
  unsigned long long listed;
  /// Whether a kernel that `defers` has marked a result as undecided.
  unsigned long long marked;
  unsigned listed_blocks_done;
  unsigned ragged_blocks_done;
};

/// All that a kernel is told. The members that every call reads come first.
struct tile_job {
  /// The most slices and items in a tile.
  int sides[2];
  int stage_bytes;
  /// Without offsets: 2^team_bits lanes share a slice, as do 2^warp_bits warps of a block and the
  /// `gridDim.y` blocks. With offsets: 2^team_bits lanes share a column.
  int team_bits;
  int warp_bits;
  /// Runs are cut at multiples of this many items in the stage.
  int grain;
  /// One more than the last role that is read, and whether items can be left out.
  int inputs;
  bool filters;
  /// Whether each slice's result has the slice's own number as its place.
  bool in_order;
  /// Whether undecided results are all left to the second kernel.
  bool defers;
  /// For the line kernel: L2 cannot hold the items, so they must not evict what is read again.
  bool is_fleeting;
  /// For exact sums: the items are f32 or f64, evenly spaced in each slice, and none is left out.
  bool has_even_floats;
  /// The tiles along the kept side.
  std::int64_t groups;
  result_array results;
  stage_plan stages[input_roles];
  slicing slices;

  /// With offsets: a segment costs about as much as this many rows.
  int segment_cost;
  /// The stretches of equal work into which the segments are cut.
  divisor ranges;
  /// `groups` again.
  divisor strips;
  counters* zeros;
  void* partials;
  long_list list;

  WARPWRIGHT_HOST_DEVICE unsigned* tickets() const {
    return reinterpret_cast<unsigned*>(zeros + 1);
  }
};

/// What planning needs to know of the GPU and the kernel.
struct kernel_traits {
  int multiprocessors;
  int resident_blocks;
  /// The bytes of a partial result.
  int tally_bytes;
  /// Whether some slices may need an exact sum.
  bool lists;
};

/// A job whose pointers into scratch are yet to be set, and its grid.
struct planned_job {
  tile_job job;
  int blocks = 1;
  int blocks_y = 1;
  scratch_request scratch;
  std::size_t entries_at = 0;

  void take_scratch(const scratch_lease& lease);
  /// How the items are staged, for the trace.
  std::string_view copy_name() const;
  /// Whether there is much work, and a lane takes several whole slices.
  bool has_short_slices() const;
  /// Whether any array is copied by `gather` or by `runs`.
  bool gathers() const;
  /// Whether the items are plain, and each tile is one stretch of them, slice after slice.
  bool is_packed() const;
  /// Lays out the stage for the line kernel. Any factors get its second half.
  void stage_line(int tile_bytes, int l2_bytes);
  void defer();
};

/// Whether offsets cut one column of plain items, which lie side by side.
bool is_line(const slicing& slices);
/// The same, but each item has a factor that `take` picks from a vector.
bool gathers_line(const slicing& slices);

planned_job plan_tiles(const slicing& slices, const result_array& results,
                       const kernel_traits& kernel, const segment_table& table);

/// For states, which are all summed exactly. `sides` has the slices and the segments that a warp
/// takes.
planned_job plan_states(const slicing& slices, const result_array& results, int multiprocessors);

}  // namespace warpwright::detail::reduce::gpu

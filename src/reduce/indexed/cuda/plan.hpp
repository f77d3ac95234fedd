#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <warpwright/detail/core/launch_tables.hpp>

#include "reduce/indexed/call.hpp"

// How a GPU reduces by index without a sort. A block adds its share of the items into a table in
// shared memory with integer atomics, which commute, and then adds its table to one in global
// memory. Cells that do not fit in one table are cut into parts. With a few parts, each has blocks
// of its own, which all read every item. With more, the table is only a cache, and most items go
// straight to global memory. If they are too many for that, they are first partitioned by part.

namespace warpwright::detail::reduce::indexed::gpu {

/// A thread reads this many consecutive items at a time.
inline constexpr int quad = 4;
inline constexpr int most_parts = 4096;
inline constexpr int cache_bits = 11;
inline constexpr int partition_threads = 512;

/// The items that a thread of the partition holds in its registers.
WARPWRIGHT_HOST_DEVICE constexpr int partition_items(int value_bytes) {
  return value_bytes == 8 ? 12 : 16;
}

/// An array whose items are evenly spaced.
struct even_array {
  /// Null if the call has no such array.
  const std::byte* data = nullptr;
  std::int64_t stride_bytes = 0;
  int item_bytes = 0;
  /// Whether each quad is contiguous and aligned.
  bool has_vectors = false;
};

/// What a fold is given for an item.
enum class term : std::uint8_t {
  item,
  square,
  product,
  stored,  ///< The item's bits are a value that a partition has written.
};

struct item_source {
  /// Whether the arrays can be read a quad at a time, as the next members describe them.
  bool is_even = false;
  /// Whether they also all have vectors, and there are no rows and no mask.
  bool is_plain = false;
  /// Whether the index has one item for each row.
  bool keys_by_row = false;
  bool has_rows = false;
  bool skip_nan = false;
  term made = term::item;
  /// The bits that are dropped from each cell's number, to count the items of each part.
  int dropped_bits = 0;
  /// An index's unsigned bits are good if they are less than this.
  unsigned key_limit = 0;
  /// For `skip_nan`, the bits of an item that is infinite.
  std::uint64_t infinity = 0;
  even_array even_keys;
  even_array even_items;
  even_array even_mask;
  /// A position's cell in group 0 follows from its row and its column.
  divisor row_length;
  /// The whole rows in 32 positions.
  int stripe_rows = 0;
  unsigned row_step = 0;
  unsigned column_step = 0;

  /// For a histogram: its edges as ordered integers, and each block's share of `bin_guess::slack`.
  std::int64_t* edge_keys = nullptr;
  std::int64_t* slacks = nullptr;
  int slack_count = 0;
  /// Set to 1 at a bad index.
  unsigned* failed = nullptr;

  cell_map map;
  walked_array items;
  walked_array factors;
  walked_array mask;
  walked_array take;
  index_table take_table;
  role taken = items_role;
  std::int64_t take_stride = 0;
};

/// Words in global memory that the first kernel zeroes.
struct table_counters {
  /// After each attempt in fixed point: the undecided cells, and the items that they counted.
  unsigned long long undecided[2][2];
  unsigned long long slots_taken;
  unsigned failed;
};

struct table_job {
  std::int64_t cells;
  /// Word `w` of cell `c` is `totals[w * cells + c]`.
  unsigned long long* totals;
  table_counters* counters;
  /// Whether this kernel is the call's first.
  bool prepares;
  bool adds;

  int parts;
  int part_cells;
  /// A small table has 2^copy_bits slots for each cell, so that fewer lanes meet at one.
  int copy_bits;
  int slots;
  /// If the table is a cache: where its places' cells lie in shared memory. Otherwise it is 0.
  int owners_at;
  /// The blocks that share a part's items, unless they are partitioned.
  int shares;
  /// Where each part's items start, and the last one's end. Null unless they are partitioned.
  std::int64_t* starts;
  /// Set if the cells are parts whose items are being counted. The kernel then writes `starts`,
  /// and a copy here, in place of results.
  unsigned long long* cursors;
  /// The items that each counted one stands for.
  int weight;

  /// Superaccumulators for the cells that fixed point leaves undecided.
  std::int64_t* pool;
  std::int64_t pool_words;
  result_array results;
  item_source source;
};

struct partition_job {
  int parts;
  int part_bits;
  int copy_bits;
  /// Counters in shared memory; a multiple of the threads.
  int buckets;
  int tile_items;
  unsigned long long* cursors;
  /// Each item's cell within its part, and its value.
  std::uint16_t* cells;
  void* values;
  item_source source;
};

/// What planning needs to know of a fold.
struct fold_traits {
  int value_bytes;
  int slot_bytes;
  int cell_words;
  /// Slots beyond the cells' own. A fold with only one wants no copies either.
  int spare_slots;
  /// The words of a superaccumulator, or 0 if the fold needs none.
  int exact_words;
  term made;
};

struct table_launch {
  table_job job;
  int blocks;
  std::size_t shared_bytes;
};

class table_plan {
 public:
  /// Nothing if the call is better sorted.
  static std::optional<table_plan> of(const indexed_call& call, const fold_traits& fold,
                                      const indexed_table& tuned, int multiprocessors,
                                      std::size_t shared_bytes);

  std::size_t scratch_bytes() const { return bytes_; }
  void take_scratch(std::byte* scratch);

  bool partitions = false;
  table_launch counting{};
  partition_job partition{};
  std::size_t partition_bytes = 0;
  table_launch folding{};

 private:
  void plan_partition(const fold_traits& fold, int multiprocessors, std::size_t shared_bytes);

  std::size_t bytes_ = 0;
  int value_bytes_ = 0;
  struct {
    std::size_t totals, edges, slacks, pool, counts, starts, cursors, cells, values;
  } at_{};
};

}  // namespace warpwright::detail::reduce::indexed::gpu

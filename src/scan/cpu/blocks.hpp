#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "reduce/cpu/exact_blocks.hpp"
#include "scan/call.hpp"
#include "scan/cpu/column_sum.hpp"

namespace warpwright::detail::scan::cpu {

/// Neighbouring items whose running sums are exact in any grouping, in one f64 or split in two by
/// error-free extraction, or else nearly exact. It is either a part of one segment, or several
/// whole segments.
struct block {
  static constexpr int most_items = 512;
  /// The longest rows that are quicker by doubling than as any other segments.
  static constexpr int most_period = 8;
  /// Rows with f64 results take a lane each, and so many of them may exceed `most_items`.
  static constexpr int rows_at_once = 4;

  std::int64_t begin;
  int count;
  bool is_head;
  /// For whole segments: the range of `block_scanner`'s list that has the start of each but the
  /// first.
  int first_head = 0;
  int head_count = 0;
  /// If the segments are rows, and are not listed, their length. Otherwise it is 0.
  int period = 0;
  /// The f64 that hold a sum. If none will do, this is 0 and the other members mean nothing.
  int levels = 0;
  /// A bound on the error of any sum in the second level. It is 0 unless the block is *wide*, which
  /// means that its items have more bits between them than two levels hold.
  double error = 0;
  exact::float_pair sum = {};
  /// Of every sum of its items.
  exact::bit_span span = {};
  /// It starts with a NaN or an infinity, so no finite item changes a result. Such a block has no
  /// levels, and any length.
  bool is_infinite = false;

  bool has_several_segments() const { return period > 0 || head_count > 0; }

  /// With two levels, the weight of the first level's last bit.
  int unit() const {
    return larger(span.top + 2 - exact::f64_bits, format_of<double>().min_exponent());
  }
};

/// The loops for one pair of dtypes, in this CPU's best instructions.
struct block_loops {
  /// Gives a block two levels, if they will do.
  void (*survey)(const void* items, block& found);
  /// Writes nothing and returns false if `start.bound` leaves a result in doubt. With one level,
  /// the bound must cover `start.low` too.
  bool (*scan)(const void* items, void* results, const block& each, exact::leading_sum start,
               const int* heads, bool exclusive);
};

block_loops choose_block_loops(const scan_call& call);

/// The quick way through a chunk of contiguous rows or segments. Each block is scanned in
/// vectors, and only adding its start can round.
class block_scanner {
 public:
  explicit block_scanner(const scan_call& call);

  /// Returns false, before it takes its turn, if the chunk does not suit it.
  bool try_scan(row_range chunk, const link& chain);

 private:
  bool cut(row_range chunk);
  void add_parts(row_range items, bool is_head);
  void cut_rows(row_range chunk, int length);
  void cut_segments(row_range chunk);
  void add_whole_segments(row_range items, std::int64_t chunk_end);
  void add_surveyed(const block& whole_segments, std::int64_t chunk_end);
  void survey(block& each, int surveyed);
  bool scan_quickly(const block& each, exact::leading_sum start) const;
  void add(std::span<const block> blocks, column_sum& total) const;
  void add_items(const block& each, exact::running_sum<double>& sum, bool writes) const;
  void add_infinite_items(const block& each, exact::running_sum<double>& sum, bool writes) const;
  int finite_items(const block& each) const;
  const void* item_at(std::int64_t index) const;

  const scan_call& call_;
  block_loops loops_;
  /// Null if one level will not do.
  reduce::cpu::span_surveyor survey_ = nullptr;
  std::vector<block> blocks_;
  /// The chunk's items, if they are to be overwritten and may be needed after that.
  std::vector<std::byte> copy_;
  /// Counted from the starts of their blocks. For blocks with a `period`, it has instead each
  /// item's place in its row.
  std::vector<int> heads_;
  int listed_heads_ = 0;
  std::int64_t most_slow_ = 0;
  /// The items in blocks that have no levels.
  std::int64_t slow_items_ = 0;
};

}  // namespace warpwright::detail::scan::cpu

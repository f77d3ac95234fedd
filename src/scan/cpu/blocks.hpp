#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "reduce/cpu/exact_blocks.hpp"
#include "scan/call.hpp"
#include "scan/cpu/column_sum.hpp"

namespace warpwright::detail::scan::cpu {

/// Neighbouring items whose running sums are exact in any grouping, in one f64 or split in two by
/// error-free extraction. It is either a part of one segment, or several whole segments.
struct block {
  static constexpr int most_items = 512;

  std::int64_t begin;
  int count;
  bool is_head;
  /// For whole segments: the range of `block_scanner`'s list that has the start of each but the
  /// first.
  int first_head = 0;
  int head_count = 0;
  /// The f64 that are needed. If two are too few, this is 0 and the other members mean nothing.
  int levels = 0;
  exact::float_pair sum = {};
  /// Of every sum of its items.
  exact::bit_span span = {};

  /// With two levels, the weight of the first level's last bit.
  int unit() const {
    return larger(span.top + 2 - exact::f64_bits, format_of<double>().min_exponent());
  }
};

/// The loops for one pair of dtypes, in this CPU's best instructions.
struct block_loops {
  /// Gives a block two levels, if they are enough.
  void (*survey)(const void* items, block& found);
  /// Writes nothing and returns false if `start.bound` leaves a result in doubt. With one level,
  /// the bound must cover `start.low` too.
  bool (*scan)(const void* items, void* results, const block& each, exact::leading_sum start,
               const int* heads, bool exclusive);
};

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
  void add_whole_segments(row_range items, std::int64_t chunk_end);
  void survey(block& each, int surveyed);
  bool scan_quickly(const block& each, exact::leading_sum start) const;
  void add(const block& each, exact::running_sum<double>& sum, bool writes) const;
  const void* item_at(std::int64_t index) const;

  const scan_call& call_;
  block_loops loops_;
  /// Null if one level will not do.
  reduce::cpu::span_surveyor survey_ = nullptr;
  std::vector<block> blocks_;
  /// Counted from the starts of their blocks.
  std::vector<int> heads_;
  int listed_heads_ = 0;
  std::int64_t most_slow_ = 0;
  /// The items in blocks that have no levels.
  std::int64_t slow_items_ = 0;
};

}  // namespace warpwright::detail::scan::cpu

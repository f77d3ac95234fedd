#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <warpwright/detail/core/key_order.hpp>
#include <warpwright/detail/core/live_count.hpp>
#include <warpwright/detail/core/offsets.hpp>
#include <warpwright/detail/core/sequence.hpp>

#include "core/uncovered.hpp"

namespace warpwright::detail::sort {

inline constexpr std::size_t max_value_bytes = 16;

/// A contiguous array of keys or values. `from` and `to` are either equal or do not overlap.
struct sort_column {
  /// Null for values that are each key's index in its segment.
  const void* from = nullptr;
  /// Null for keys that are not wanted.
  void* to = nullptr;
  /// 0 if there are no values.
  int item_bytes = 0;

  bool in_place() const { return from == to && to != nullptr; }
};

WARPWRIGHT_HOST_DEVICE constexpr int array_index(bool is_values, bool is_output) {
  return (is_values ? 2 : 0) + (is_output ? 1 : 0);
}
inline constexpr int most_arrays = 4;

/// A sort whose arguments have been checked.
struct sort_job {
  dtype type;
  bool descending;
  int begin_bit;
  int end_bit;
  sort_column keys;
  sort_column values;
  std::int64_t count;
  /// The whole count, unless the sort is along an axis.
  std::int64_t row_length;
  offset_table offsets;
  live_count live;
  /// The function that the user called.
  std::string_view title;
  /// Some arrays are not contiguous, so the columns point to contiguous copies.
  bool copies;
  /// Null, unless the back end `reads_strided` rows. Then it has the places of the arrays, in the
  /// order of `array_index`.
  const sequence* places = nullptr;

  /// True for a sort of whole keys with no values. Keys with equal codes then have the same bits,
  /// so the sort need not be stable.
  bool bare() const { return values.item_bytes == 0 && end_bit - begin_bit == 8 * keys.item_bytes; }
  /// 64-bit indices that fit in 32 bits are sorted as 32-bit values, and widened at the end. Until
  /// then the index output holds the keys, which have no output of their own.
  bool narrows_indices() const {
    return values.from == nullptr && values.item_bytes == 8 && row_length <= std::int64_t{1} << 32;
  }
  bool in_place() const { return keys.in_place() || values.in_place(); }
  bool whole() const { return !offsets && row_length == count; }

  template <class Word>
  key_order<Word> order() const {
    return {type, descending, begin_bit, end_bit};
  }
};

/// A copy between an array of any strides and a contiguous array of the same items. It skips the
/// items that the sort does not cover.
struct strided_copy {
  sequence strided;
  void* dense;
  int item_bytes;
  bool to_dense;
  live_count live;
  offset_table offsets;

  WARPWRIGHT_HOST_DEVICE row_range items() const {
    return covered_by(offsets, live, strided.count);
  }
};

namespace cpu {
std::size_t sort_scratch(const context& ctx, const sort_job& job);
void run_sort(const context& ctx, const sort_job& job, std::byte* scratch);
void run_copy(const context& ctx, const strided_copy& copy);
}  // namespace cpu

namespace gpu {
/// Whether the job is sooner done on its arrays as they lie than on contiguous copies.
bool reads_strided(const sort_job& job);
std::size_t sort_scratch(const context& ctx, const sort_job& job);
void run_sort(const context& ctx, const sort_job& job, std::byte* scratch);
void run_copy(const context& ctx, const strided_copy& copy);
}  // namespace gpu

struct sort_back_end {
  decltype(&cpu::sort_scratch) scratch_for;
  decltype(&cpu::run_sort) run;
  decltype(&cpu::run_copy) copy;
};
sort_back_end back_end_of(const context& ctx);

}  // namespace warpwright::detail::sort

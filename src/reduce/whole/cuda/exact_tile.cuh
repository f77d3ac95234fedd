#pragma once

#include <cstdint>

#include <warpwright/detail/reduce/lane_tile.cuh>

#include "exact/extraction.hpp"
#include "exact/terms.hpp"
#include "reduce/whole/cuda/block_state.cuh"
#include "reduce/whole/cuda/exponent_bins.cuh"
#include "reduce/whole/cuda/level_stack.cuh"

// Adds a lane's share of each tile to the block's superaccumulator. Items of similar size are
// summed in registers by error-free extraction. Its levels move only when a tile does not fit them,
// so the superaccumulator sees few additions. A tile whose items differ too much for any placement
// of the levels goes through exponent bins, or is added item by item.

namespace warpwright::detail::reduce::gpu {

template <class Item>
__device__ Item item_of(const lane_tile<Item>& tile, int index) {
  constexpr int length = lane_tile<Item>::run_type::length;
  return tile.run(index / length).items[index % length];
}

/// Subtracting 1 from each magnitude wraps zeros round to the top, where the minimum ignores them.
template <floating Item>
__device__ exact::magnitude_range<Item> range_of(const lane_tile<Item>& tile) {
  constexpr int words = lane_tile<Item>::lane_items * sizeof(Item) / 4;
  std::uint32_t below_smallest = 0xffffffff;
  std::uint32_t largest = 0;
  if constexpr (sizeof(Item) == 2) {
#pragma unroll
    for (int i = 0; i < words; ++i) {
      const std::uint32_t pair = tile.word(i) & 0x7fff7fff;
      largest = __vmaxu2(largest, pair);
      below_smallest = __viaddmin_u16x2(pair, 0xffffffff, below_smallest);
    }
    return {(smaller(below_smallest >> 16, below_smallest & 0xffff) + 1) & 0xffff,
            larger(largest >> 16, largest & 0xffff)};
  } else {
    // Doubling drops the sign, and for f64 makes room to note a low word that is not zero.
#pragma unroll
    for (int i = (sizeof(Item) / 4) - 1; i < words; i += sizeof(Item) / 4) {
      std::uint32_t doubled = 2 * tile.word(i);
      if constexpr (sizeof(Item) == 8) doubled += smaller(tile.word(i - 1), 1U);
      largest = larger(largest, doubled);
      below_smallest = smaller(below_smallest, doubled - 1);
    }
    return {(below_smallest + 1) / 2, (largest / 2) | (largest & 1)};
  }
}

/// The tiles that a thread's totals can take between flushes.
inline constexpr int tiles_per_flush = 1 << 11;

/// Adds one thread's items to a `block_state`. The whole warp calls `add` for each tile, and then
/// `finish`.
template <class Item, class Layout>
class tile_adder {
  static constexpr int items = lane_tile<Item>::lane_items;
  static_assert(items * tiles_per_flush <= exact::integer_totals<Item, Layout>::capacity);

 public:
  static constexpr bool uses_bins = false;

  __device__ tile_adder(block_state<Layout>& state, std::byte* /*bin_memory*/) : state_(state) {}

  __device__ void add(const lane_tile<Item>& tile) {
#pragma unroll
    for (int run = 0; run < lane_tile<Item>::runs; ++run) {
      const auto taken = tile.run(run);
      totals_.template add<decltype(taken)::length>(taken.items);
    }
    if (++tiles_ == tiles_per_flush) finish();
  }

  __device__ void finish() {
    if (tiles_ > 0) totals_.add_to(state_.sum(), state_.squares());
    totals_ = {};
    tiles_ = 0;
  }

 private:
  block_state<Layout>& state_;
  exact::integer_totals<Item, Layout> totals_;
  int tiles_ = 0;
};

template <floating Item, class Layout>
class tile_adder<Item, Layout> {
  static constexpr int items = lane_tile<Item>::lane_items;

 public:
  /// Sums of f32 and bf16 have a quicker second choice than going item by item.
  static constexpr bool uses_bins = one_of<Item, float, bfloat16> && !Layout::has_squares;

  __device__ tile_adder(block_state<Layout>& state, std::byte* bin_memory)
      : state_(state), bins_(bin_memory) {}

  // Each choice is made for the whole warp, which would otherwise pay for every branch.
  __device__ void add(const lane_tile<Item>& tile) {
    const exact::magnitude_range<Item> range = range_of(tile);
    const exact::bit_span span = span_of(range);
    const bool covered = range.finite() && span.low >= low_ && span.top <= low_ + sum_levels::bits;
    if (!all(covered && tiles_ < tiles_per_flush)) {
      if (!all(range.finite())) return note_non_finite(tile);
      const int low = covered ? low_ : place_levels(span);
      if (!all(span.bits() <= sum_levels::bits && levels_exist_at(low))) return add_unlike(tile);
      flush_levels();
      low_ = low;
    }
    add_by_levels(tile);
  }

  __device__ void finish() {
    flush_levels();
    if constexpr (uses_bins) bins_.flush(state_.sum());
    if (non_finite_ != 0) state_.note_non_finite(non_finite_);
  }

 private:
  // Enough levels for items that differ by a factor of at least 2^23. The square of an f64 is two
  // terms.
  static constexpr bool f64 = sizeof(Item) == 8;
  static constexpr int bits = exact::level_bits(f64 && Layout::has_squares ? 2 * items : items);
  using sum_levels = level_stack<f64 ? 2 : 1, bits>;
  using square_levels = level_stack<f64 ? 4 : 2, bits>;
  static constexpr int min_exponent = format_of<Item>().min_exponent();

  __device__ static bool all(bool condition) {
    return __all_sync(all_lanes, static_cast<int>(condition)) != 0;
  }

  __device__ exact::bit_span span_of(const exact::magnitude_range<Item>& range) const {
    // A single level covers the whole range of f16, and a tile of zeros fits the levels wherever
    // they are.
    if constexpr (std::is_same_v<Item, float16>)
      return {min_exponent, float16::format().max_exponent()};
    return range.largest == 0 ? exact::bit_span{low_, low_} : range.span();
  }

  /// Where to put the levels, if they can hold the span: with room for items four times as large,
  /// so that they seldom need to move.
  __device__ static int place_levels(exact::bit_span span) {
    return smaller(span.low, larger(span.top + 2 - sum_levels::bits, min_exponent));
  }

  __device__ static bool levels_exist_at(int low) {
    return !f64 ||
           (Layout::has_squares ? square_levels::exists_at(2 * low) : sum_levels::exists_at(low));
  }

  __device__ void add_by_levels(const lane_tile<Item>& tile) {
    sum_.open(low_);
    squares_.open(2 * low_);
#pragma unroll
    for (int i = 0; i < items; ++i) {
      const auto item = static_cast<double>(item_of(tile, i));
      sum_.add(item);
      if constexpr (f64) {
        // The rounded square ends 52 bits or more above the finest unit, so it skips the finest
        // level. Its error starts 53 bits below the top, so the error skips the coarsest level.
        const double rounded = __dmul_rn(item, item);
        squares_.template add<0, 2>(rounded);
        squares_.template add<1, 3>(fma(item, item, -rounded));
      } else {
        squares_.add(item * item);
      }
    }
    sum_.close(low_);
    squares_.close(2 * low_);
    ++tiles_;
  }

  __device__ void flush_levels() {
    if (tiles_ == 0) return;
    tiles_ = 0;
    if constexpr (Layout::has_sum) sum_.flush(low_, state_.sum());
    if constexpr (Layout::has_squares) squares_.flush(2 * low_, state_.squares());
  }

  __device__ void add_unlike(const lane_tile<Item>& tile) {
    if constexpr (uses_bins) bins_.make_room(items, state_.sum());
#pragma unroll
    for (int i = 0; i < items; ++i) {
      const Item item = item_of(tile, i);
      if constexpr (uses_bins) bins_.add(static_cast<float>(item));
      if constexpr (Layout::has_sum && !uses_bins) exact::add_float(item, state_.sum());
      if constexpr (Layout::has_squares) exact::add_square(item, state_.squares());
    }
  }

  /// The finite items no longer matter.
  __device__ void note_non_finite(const lane_tile<Item>& tile) {
#pragma unroll
    for (int i = 0; i < items; ++i) non_finite_ |= exact::non_finite_flag(item_of(tile, i));
  }

  block_state<Layout>& state_;
  exponent_bins bins_;
  sum_levels sum_;
  square_levels squares_;
  int low_ = std::is_same_v<Item, float16> ? min_exponent : 0;
  int tiles_ = 0;
  unsigned non_finite_ = 0;
};

}  // namespace warpwright::detail::reduce::gpu

#pragma once

#include <cuda_fp16.h>

#include <cstdint>

#include <warpwright/cuda/warp/tile.cuh>

#include "core/exact/levels.hpp"
#include "core/exact/terms.hpp"
#include "reduce/cuda/block_state.cuh"
#include "reduce/cuda/exponent_bins.cuh"

// Adds a lane's share of a tile to the block's exact state. Items of like size are first summed in
// registers, in levels placed for that very share, so the state sees one addition a level. Only
// the rare share whose items differ too much for that goes item by item.

namespace warpwright::detail::gpu {

template <class Item>
using exact_tile = lane_tile<Item, /*Ordered=*/false>;

template <class Item>
__device__ Item item_of(const exact_tile<Item>& tile, int index) {
  constexpr int length = exact_tile<Item>::run_type::length;
  return tile.run(index / length).items[index % length];
}

__device__ inline double widen(float16 item) { return __half2float(__ushort_as_half(item.bits)); }
template <class Item>
__device__ double widen(Item item) {
  return static_cast<double>(item);
}

/// Taking one from each magnitude wraps zeros round to the top, where the minimum ignores them.
template <floating Item>
__device__ magnitude_range<Item> range_of(const exact_tile<Item>& tile) {
  constexpr int words = exact_tile<Item>::lane_items * sizeof(Item) / 4;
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
    for (int i = sizeof(Item) / 4 - 1; i < words; i += sizeof(Item) / 4) {
      std::uint32_t doubled = 2 * tile.word(i);
      if constexpr (sizeof(Item) == 8) doubled += smaller(tile.word(i - 1), 1U);
      largest = larger(largest, doubled);
      below_smallest = smaller(below_smallest, doubled - 1);
    }
    return {(below_smallest + 1) / 2, largest / 2};
  }
}

/// `Count` levels of `Bits` each in registers, the first one coarsest.
template <int Count, int Bits>
class level_stack {
 public:
  __device__ static bool holds(bit_span span) { return span.bits() <= Count * Bits; }
  __device__ static bool exists_at(int low) {
    return levels_exist(low, low + ((Count - 1) * Bits));
  }

  __device__ explicit level_stack(int low) : low_(low) {
#pragma unroll
    for (int i = 0; i < Count; ++i) levels_[i] = level_anchor(unit_of(i));
  }

  /// For a term that lies within levels `First` to `Last`.
  template <int First = 0, int Last = Count - 1>
  __device__ void add(double term) {
#pragma unroll
    for (int i = First; i < Last; ++i) {
      const double before = levels_[i];
      levels_[i] += term;
      term -= levels_[i] - before;
    }
    levels_[Last] += term;
  }

  __device__ void flush(const column_sink& sink) const {
#pragma unroll
    for (int i = 0; i < Count; ++i)
      add_signed(sink, level_total(levels_[i], unit_of(i)), unit_of(i));
  }

 private:
  __device__ int unit_of(int level) const { return low_ + ((Count - 1 - level) * Bits); }

  int low_;
  double levels_[Count];
};

/// One thread's way into a `block_state`.
template <class Item, class Layout>
class tile_adder {
  static constexpr int items = exact_tile<Item>::lane_items;

 public:
  /// Sums of f32 and bf16 have a quicker second choice than going item by item.
  static constexpr bool uses_bins = one_of<Item, float, bfloat16> && !Layout::has_squares;

  __device__ tile_adder(block_state<Layout>& state, std::byte* bin_memory)
      : state_(state), bins_(bin_memory) {}

  /// The whole warp calls this.
  __device__ void add(const exact_tile<Item>& tile) {
    if constexpr (floating<Item>) {
      add_floats(tile);
    } else {
      add_integers<Layout, Item, items>([&](int i) { return item_of(tile, i); }, state_.sum(),
                                        state_.squares());
    }
  }

  __device__ void finish() {
    if constexpr (uses_bins) bins_.flush(state_.sum());
    if (non_finite_ != 0) state_.note_non_finite(non_finite_);
  }

 private:
  // Levels enough for items that differ by a factor of 2^23 or more. The square of an f64 is two
  // terms.
  static constexpr bool f64 = sizeof(Item) == 8;
  static constexpr int bits = level_bits(f64 && Layout::has_squares ? 2 * items : items);
  using sum_levels = level_stack<f64 ? 2 : 1, bits>;
  using square_levels = level_stack<f64 ? 4 : 2, bits>;

  __device__ void add_floats(const exact_tile<Item>& tile) {
    const magnitude_range<Item> range = range_of(tile);
    bit_span span = range.span();
    if constexpr (std::is_same_v<Item, float16>) {
      span = {float16::format().min_exponent(), float16::format().max_exponent()};  // Always fits.
    }
    bool fits = sum_levels::holds(span);
    if constexpr (f64) {
      fits &= Layout::has_squares ? square_levels::exists_at(2 * span.low)
                                  : sum_levels::exists_at(span.low);
    }
    // One choice for the warp, or it would pay for both.
    fits = __all_sync(all_lanes, static_cast<int>(fits)) != 0;

    if (!range.finite()) {
      // The finite items no longer matter.
#pragma unroll
      for (int i = 0; i < items; ++i) non_finite_ |= non_finite_flag(item_of(tile, i));
    } else if (fits) {
      add_by_levels(tile, span.low);
    } else if constexpr (uses_bins) {
      bins_.make_room(items, state_.sum());
#pragma unroll
      for (int i = 0; i < items; ++i) bins_.add(static_cast<float>(item_of(tile, i)));
    } else {
#pragma unroll
      for (int i = 0; i < items; ++i) {
        if constexpr (Layout::has_sum) add_float(item_of(tile, i), state_.sum());
        if constexpr (Layout::has_squares) add_square(item_of(tile, i), state_.squares());
      }
    }
  }

  __device__ void add_by_levels(const exact_tile<Item>& tile, int low) {
    sum_levels sum(low);
    square_levels squares(2 * low);
#pragma unroll
    for (int i = 0; i < items; ++i) {
      const double item = widen(item_of(tile, i));
      sum.add(item);
      if constexpr (f64) {
        // The rounded square ends 52 bits or more above the finest unit, and its error starts 53
        // bits below the top: each misses a level.
        const double rounded = __dmul_rn(item, item);
        squares.template add<0, 2>(rounded);
        squares.template add<1, 3>(fma(item, item, -rounded));
      } else {
        squares.add(item * item);
      }
    }
    if constexpr (Layout::has_sum) sum.flush(state_.sum());
    if constexpr (Layout::has_squares) squares.flush(state_.squares());
  }

  block_state<Layout>& state_;
  exponent_bins bins_;
  unsigned non_finite_ = 0;
};

}  // namespace warpwright::detail::gpu

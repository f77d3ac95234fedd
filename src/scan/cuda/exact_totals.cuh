#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <warpwright/detail/scan/column_tile.cuh>

#include "exact/interval.cuh"

// The exact totals behind the intervals that a float scan's tiles publish. A node whose interval is
// not exact also gets a note, with all the digits of its total. So any tile can find its exact
// start from the nodes that it has already read, even where the input has been overwritten.

namespace warpwright::detail::scan::gpu {

/// A sum of `Item` in signed digits of 16 bits.
template <floating Item>
struct note {
  static constexpr int digit_bits = 16;
  static constexpr int floor = format_of<Item>().min_exponent();
  static constexpr int pairs =
      divide_up(format_of<Item>().max_exponent() + 56 + 1 - floor, 2 * digit_bits);

  short2 digit_pairs[pairs];
};

/// A block's exact sums, one for each column of its tile. Digits have words of 32 bits, so that
/// shared-memory atomics can add a whole tile to them with no carries.
template <class Tile>
class exact_totals {
  using item = typename Tile::rows::item;
  using note_type = note<item>;
  static constexpr int digit_bits = note_type::digit_bits;
  static constexpr int digits = 2 * note_type::pairs;

 public:
  /// The columns that there is room for. A tile with one column spreads its lanes over them all.
  static constexpr int copies = sizeof(item) == 8 ? 4 : max_linked_columns;

  __device__ exact_totals(const Tile& tile, const typename Tile::plan& plan, note_type* notes)
      : tile_(tile), plan_(plan), notes_(notes) {}

  /// Writes the note of the tile's node. `row` is the sum of this thread's row since its last head.
  __device__ void write_note(const exact::precise_interval& row) const {
    const int level = plan_.tree.level_of(tile_.number());
    if (sum_nodes(level, tile_.heads != 0) && tile_.has_items() && row.is_finite()) add_row(row);
    merge_copies();
    const auto column = static_cast<int>(threadIdx.x);
    if (column >= tile_.columns()) return;
    const std::size_t node = tile_.node(tile_.number(), column);
    int carry = 0;
    const auto settled = [&](int digit) {
      const int sum = carry + shared().words[digit][column];
      const auto kept = static_cast<short>(sum);
      carry = (sum - kept) >> digit_bits;
      return kept;
    };
#pragma unroll 4
    for (int i = 0; i < note_type::pairs; ++i)
      notes_[node].digit_pairs[i] = short2{settled(2 * i), settled((2 * i) + 1)};
    plan_.tree.mark(node);
  }

  /// Sums all that comes before the tile, since the last head.
  __device__ void sum_earlier_tiles() const {
    sum_nodes(plan_.tree.levels(), false);
    merge_copies();
  }

  /// Adds the sum of this thread's column.
  __device__ void add_to(exact::spilled_sum<item>& sum) const {
    constexpr int wide_bits = exact::digit_bits;
#pragma unroll 1
    for (int digit = 0; digit < digits; ++digit) {
      const int place = note_type::floor + (digit * digit_bits) - sum.floor;
      const std::int64_t word = shared().words[digit][tile_.column()];
      if (word == 0) continue;
      const std::int64_t amount = word * (std::int64_t{1} << (place % wide_bits));
      sum.add_to_digit(place / wide_bits, amount & exact::digit_mask);
      sum.add_to_digit((place / wide_bits) + 1, amount >> wide_bits);
    }
  }

 private:
  struct shared_memory {
    int words[digits][copies];
    /// Earlier nodes are numbered from 0, and the threads' rows after them.
    int last_head;
  };

  __device__ static shared_memory& shared() {
    __shared__ shared_memory memory;
    return memory;
  }

  __device__ static int copy_for(int column) {
    return Tile::by_columns ? column : static_cast<int>(threadIdx.x % copies);
  }

  template <floating Float>
  __device__ static void add(Float term, int copy) {
    using integer = std::conditional_t<sizeof(Float) == 8, std::int64_t, int>;
    const exact::float_parts parts = std::is_same_v<Float, item>
                                         ? exact::parts_of(term)
                                         : exact::parts_above(term, note_type::floor);
    const auto place = static_cast<unsigned>(parts.exponent - note_type::floor);
    const unsigned shift = place % digit_bits;
    const auto size = static_cast<integer>(parts.significand);
    integer rest = parts.negative ? -size : size;
    int* word = &shared().words[place / digit_bits][copy];
    // Only the last digit is signed.
    constexpr int last = divide_up(format_of<Float>().fraction_bits, digit_bits);
    atomicAdd(word, static_cast<std::uint16_t>(static_cast<unsigned>(rest) << shift));
    rest >>= digit_bits - shift;
#pragma unroll
    for (int i = 1; i < last; ++i, rest >>= digit_bits)
      atomicAdd(word + (i * copies), static_cast<std::uint16_t>(rest));
    atomicAdd(word + (last * copies), static_cast<int>(rest));
  }

  __device__ static void add_exact(const exact::precise_interval& sum, int copy) {
    if (sum.high != 0) add(sum.high, copy);
    if (sum.low.up != 0) add(sum.low.up, copy);
  }

  __device__ void add_row(const exact::precise_interval& row) const {
    const int copy = copy_for(tile_.column());
    if (row.is_exact()) return add_exact(row, copy);
    // Counts up to 0, which is the last head.
    int place = tile_.heads == 0 ? 0 : __clzll(static_cast<long long>(tile_.heads)) - 63;
    Tile::rows::template walk<false, false>(0, [&](item each, bool /*is_head*/) {
      if (place++ >= 0) add(each, copy);
    });
  }

  /// Starts the sums with the earlier nodes below level `high`, from the last head on. Returns
  /// whether no later thread `has_head`.
  __device__ bool sum_nodes(int high, bool has_head) const {
    const auto& tree = plan_.tree;
    shared_memory& memory = shared();
    const auto thread = static_cast<int>(threadIdx.x);
    const auto threads = static_cast<int>(blockDim.x);
    for (int i = thread; i < digits * copies; i += threads)
      memory.words[i / copies][i % copies] = 0;
    if (thread == 0) memory.last_head = 0;
    __syncthreads();  // The sums are zero.

    const int count = tree.count_earlier(tile_.number(), 0, high);
    const auto node_at = [&](int index, int column) {
      return tile_.node(tree.earlier(tile_.number(), high, index), column);
    };
    if constexpr (!Tile::by_columns) {
      if (has_head) atomicMax(&memory.last_head, count + thread);
#pragma unroll 1
      for (int i = thread; i < count; i += threads) {
        if (tree.wait_for(node_at(i, 0)).has_head) atomicMax(&memory.last_head, i);
      }
      __syncthreads();  // The last head is known.
    }

    const int columns = tile_.columns();
#pragma unroll 1
    for (int i = memory.last_head + thread; i < count * columns; i += threads) {
      const std::size_t node = node_at(i / columns, i % columns);
      const exact::precise_interval sum = tree.wait_for(node).state;
      if (sum.is_finite()) add_node(node, sum, copy_for(i % columns));
    }
    __syncwarp();  // The lanes join up again.
    return count + thread >= memory.last_head;
  }

  __device__ void add_node(std::size_t node, const exact::precise_interval& sum, int copy) const {
    if (sum.is_exact()) return add_exact(sum, copy);
    plan_.tree.wait_for_mark(node);
#pragma unroll 6
    for (int i = 0; i < note_type::pairs; ++i) {
      const short2 pair = __ldcg(&notes_[node].digit_pairs[i]);
      if (pair.x != 0) atomicAdd(&shared().words[2 * i][copy], pair.x);
      if (pair.y != 0) atomicAdd(&shared().words[(2 * i) + 1][copy], pair.y);
    }
  }

  /// Leaves each column's sum in the copy of that number.
  __device__ static void merge_copies() {
    __syncthreads();  // Every term has been added.
    if constexpr (!Tile::by_columns) {
      for (unsigned digit = threadIdx.x; digit < digits; digit += blockDim.x) {
        int* words = shared().words[digit];
        for (int copy = 1; copy < copies; ++copy) words[0] += words[copy];
      }
      __syncthreads();  // The first copy is complete.
    }
  }

  const Tile& tile_;
  const typename Tile::plan& plan_;
  note_type* notes_;
};

}  // namespace warpwright::detail::scan::gpu

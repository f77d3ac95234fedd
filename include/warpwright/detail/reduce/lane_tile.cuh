#pragma once

#include <bit>
#include <cstdint>
#include <numeric>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/core/sequence.hpp>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>

// A warp reads its input in tiles. In a tile each lane holds a few runs of consecutive items, and
// neighbouring lanes hold neighbouring runs. Positions count items from the start of tile 0.

namespace warpwright::detail::reduce {

/// Where the items are, with the first at position `begin`.
template <class Item>
struct item_source {
  std::int64_t begin;
  std::int64_t end;
  /// The address of position 0 if the runs can be loaded as vectors, else null.
  const uint4* vectors;
  sequence items;

  __device__ bool holds(std::int64_t position, int count) const {
    return position >= begin && position + count <= end;
  }
};

/// With `realign`, tiles start on a cache line wherever the array does, so any address loads at
/// full speed. That makes the grouping depend on the address: it suits only reductions that never
/// round.
template <class Item>
item_source<Item> make_source(const sequence& items, bool realign) {
  const auto address = reinterpret_cast<std::uintptr_t>(items.data);
  const std::uintptr_t skipped = realign && items.contiguous() ? address % line_bytes : 0;
  const bool vectors = items.contiguous() && (address - skipped) % vector_bytes == 0;
  const auto begin = static_cast<std::int64_t>(skipped / sizeof(Item));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): position 0 may lie before the array.
  const auto* origin = reinterpret_cast<const uint4*>(address - skipped);
  return {begin, begin + items.count, vectors ? origin : nullptr, items};
}

/// Consecutive items in a thread's registers.
template <class Item, int Length>
struct item_run {
  static constexpr int length = Length;
  static constexpr int bytes = Length * sizeof(Item);
  static constexpr bool whole_vectors = bytes % vector_bytes == 0;

  Item items[Length];
};

/// One lane's share of a tile. Its runs are as short as vector loads allow, which coalesces best.
template <class Item>
class lane_tile {
  /// Enough loads in flight to saturate memory, with registers left to work on them.
  static constexpr int target_bytes = 64;
  static constexpr int whole_bytes = std::lcm(int{sizeof(Item)}, vector_bytes);
  /// The shortest run made of whole vectors, unless that is too long for registers.
  static constexpr int unit_bytes = whole_bytes <= 2 * target_bytes ? whole_bytes : sizeof(Item);

 public:
  static constexpr int runs = std::bit_floor<unsigned>(larger(target_bytes / unit_bytes, 1));
  using run_type = item_run<Item, unit_bytes / sizeof(Item)>;
  static constexpr int lane_items = runs * run_type::length;
  static constexpr int warp_items = lane_items * warp_width;

  __device__ static std::int64_t position_of(std::int64_t tile, int run) {
    return (tile * warp_items) + (((run * warp_width) + lane_index()) * run_type::length);
  }

  /// Positions outside the source read as zero bytes.
  __device__ void load(const item_source<Item>& source, std::int64_t tile) {
    const bool vectors = run_type::whole_vectors && source.vectors != nullptr;
    const uint4* first =
        source.vectors + (((tile * runs * warp_width) + lane_index()) * run_vectors);
    if (vectors && source.holds(tile * warp_items, warp_items)) {
#pragma unroll
      for (int i = 0; i < runs; ++i) runs_[i] = load_run(first + (i * warp_width * run_vectors));
      return;
    }
    unsigned to_gather = 0;
#pragma unroll
    for (int i = 0; i < runs; ++i) {
      const std::int64_t position = position_of(tile, i);
      runs_[i] = {};
      if (vectors && source.holds(position, run_type::length)) {
        runs_[i] = load_run(first + (i * warp_width * run_vectors));
      } else if (position < source.end && position + run_type::length > source.begin) {
        to_gather |= 1U << i;
      }
    }
    // Rolled, to keep the rare case's code small.
    for (; to_gather != 0; to_gather &= to_gather - 1) {
      const int next = __ffs(static_cast<int>(to_gather)) - 1;
      const packed_run gathered = gather_run(source.items, position_of(tile, next) - source.begin);
#pragma unroll
      for (int i = 0; i < runs; ++i) {
        if (i == next) runs_[i] = gathered;
      }
    }
  }

  __device__ run_type run(int index) const {
    run_type unpacked;
    memcpy(static_cast<void*>(&unpacked), &runs_[index], sizeof(unpacked));
    return unpacked;
  }

  /// The lane's items as 32-bit words.
  __device__ std::uint32_t word(int index) const {
    return runs_[index / run_words].words[index % run_words];
  }

 private:
  static constexpr int run_vectors = run_type::bytes / vector_bytes;
  static constexpr int run_words = divide_up(run_type::bytes, 4);

  /// Narrow items stay packed until they are used, or each would take a register.
  struct packed_run {
    std::uint32_t words[run_words];
  };

  __device__ static packed_run load_run(const uint4* address) {
    packed_run packed{};
#pragma unroll
    for (int i = 0; i < run_vectors; ++i) {
      // The loads of a longer run share sectors, so they are cached in L1.
      const uint4 vector = run_vectors == 1 ? load_streaming(address) : __ldg(address + i);
      memcpy(packed.words + (4 * i), &vector, vector_bytes);
    }
    return packed;
  }

  /// Loads any run: strided, misaligned or cut short. Each iteration loads the part of the run that
  /// lies in one row.
  __device__ static packed_run gather_run(const sequence& items, std::int64_t first_index) {
    packed_run packed{};
    const auto end =
        static_cast<int>(smaller<std::int64_t>(items.count - first_index, run_type::length));
    const std::int64_t stride = items.row_stride();
    for (auto from = static_cast<int>(larger<std::int64_t>(-first_index, 0)); from < end;) {
      const sequence::place place = items.locate(first_index + from);
      const int to = from + static_cast<int>(smaller<std::int64_t>(place.left_in_row, end - from));
      const Item* item = static_cast<const Item*>(items.data) + place.offset;
      if (run_type::whole_vectors && stride == 1 && to - from == run_type::length &&
          reinterpret_cast<std::uintptr_t>(item) % vector_bytes == 0) {
        return load_run(reinterpret_cast<const uint4*>(item));
      }
#pragma unroll
      for (int i = 0; i < run_type::length; ++i) {
        if (i < from || i >= to) continue;
        const Item value = *item;
        memcpy(reinterpret_cast<char*>(&packed) + (i * sizeof(Item)), &value, sizeof(Item));
        item += stride;
      }
      from = to;
    }
    return packed;
  }

  packed_run runs_[runs];
};

}  // namespace warpwright::detail::reduce

#pragma once

#include <cstdint>

#include "sort/cuda/columns.cuh"
#include "sort/cuda/ping_pong.hpp"

// Long segments are sorted a digit at a time, from the lowest. A pass counts each tile's digits,
// sums those counts, and moves each tile's keys; no block ever waits for another. The first count
// also finds which bits vary, and from that the GPU plans which passes run and between which
// buffers.

namespace warpwright::detail::sort::gpu {

/// The host launches a pass's kernels for each slot, and the plan says what they do.
inline constexpr int max_slots = 64 / digit_bits;

/// The warps in a block that counts or moves a tile. Each warp takes a stretch of the tile.
WARPWRIGHT_HOST_DEVICE constexpr int pass_warps(bool stable) { return stable ? 16 : 8; }

template <bool Stable>
inline constexpr int pass_threads = pass_warps(Stable) * warp_width;

/// A tile's histograms have two parts. The counts are its group's digit counts, up to and including
/// this tile. The record, kept if there is room, is the rank at which each warp's keys of each
/// digit start.
inline constexpr std::size_t tile_count_bytes = digit_count * sizeof(unsigned);
WARPWRIGHT_HOST_DEVICE constexpr std::size_t record_bytes(bool stable) {
  return pass_warps(stable) * digit_count * sizeof(std::uint16_t);
}

/// The rounds that a warp ranks at a time.
inline constexpr int rank_batch = 8;

struct pass_step {
  bool runs;
  bool is_last;
  ping_pong from;
  ping_pong to;
  std::uint8_t shift;
  /// The lowest bit that its segments have been sorted by.
  std::uint8_t first_shift;
};

struct pass_plan {
  pass_step steps[max_slots];
  /// The tiles that blocks have claimed in the running pass.
  unsigned tiles_taken;
};

/// Where a tile lies.
struct key_tile {
  std::int64_t segment_begin;
  std::int64_t begin;
  int count;
  /// The segment's tiles.
  unsigned first_tile;
  unsigned end_tile;
};

template <class Word>
struct pass_arguments {
  key_order<Word> order;
  sort_segments segments = {};
  pass_column keys = {};
  pass_column values = {};
  bool ragged = false;
  /// A block has room to fetch a tile's values along with its keys.
  bool values_early = false;
  /// Where the last pass writes 32-bit indices in 64 bits, in place of the keys. It may be null.
  std::uint64_t* wide_indices = nullptr;
  int lowest_shift = 0;
  pass_plan* plan = nullptr;
  /// Every tile's counts, and then the records.
  std::byte* histograms = nullptr;
  std::size_t histogram_bytes = 0;
  /// For each group, the counts of the groups before it.
  std::uint64_t* group_counts = nullptr;
  Word* group_varying = nullptr;
  int groups = 0;
  int slot = 0;

  /// The first count runs before there is a plan.
  WARPWRIGHT_HOST_DEVICE bool is_first() const { return slot == 0; }
  /// The shift of the digit that is counted first. An empty bit range may start past the word's
  /// end.
  __device__ int first_shift() const { return smaller<int>(lowest_shift, (8 * sizeof(Word)) - 1); }

  __device__ pass_step step() const { return plan->steps[slot]; }
  __device__ pass_step counted_step() const {
    if (!is_first()) return step();
    return {
        true, false, ping_pong::input, ping_pong::output, static_cast<std::uint8_t>(first_shift()),
        0};
  }
};

/// Calls `visit(codes, first, valid, rounds)` on each batch of this warp's stretch of a tile. This
/// lane has `valid` codes, starting with the key at index `first` in the tile. No lane has more
/// than `rounds` codes.
template <bool Stable, int Batch, class Word, class Visit>
__device__ __forceinline__ void for_each_batch(const pass_arguments<Word>& call, const void* keys,
                                               std::int64_t begin, int count, Visit visit) {
  const int stretch = static_cast<unsigned>(call.segments.tile_length) / pass_warps(Stable);
  const int start = block_warp() * stretch;
  const int end = smaller(start + stretch, count);
#pragma unroll 1
  for (int batch = start; batch < end; batch += Batch * warp_width) {
    const int first = batch + static_cast<int>(threadIdx.x % warp_width);
    const auto run = [&](auto valid, int rounds) {
      Word codes[Batch];
      load_codes<Stable>(call.order, keys, call.keys.item_bytes, begin + first, warp_width, rounds,
                         valid, codes);
      visit(codes, first, valid, rounds);
    };
    if (batch + (Batch * warp_width) <= end) {
      run(known_count<Batch>{}, Batch);
    } else {
      run(items_from(first, warp_width, end), items_from(batch, warp_width, end));
    }
  }
}

/// The tiles of all long segments, numbered in one sequence.
template <class Word>
class tile_list {
 public:
  __device__ explicit tile_list(const pass_arguments<Word>& call) : call_(call) {
    const sort_segments& segments = call.segments;
    if (call.ragged) {
      count_ = segments.counts->bad != 0 ? 0 : static_cast<unsigned>(segments.counts->longs);
    } else {
      row_length_ = segments.live.of(segments.row_length);
      row_tiles_ = tiles_in(row_length_);
      count_ = segments.rows * row_tiles_;
    }
    group_tiles_ = larger(divide_up<unsigned>(count_, call.groups), 1U);
  }

  __device__ unsigned count() const { return count_; }
  __device__ unsigned group_tiles() const { return group_tiles_; }
  __device__ unsigned groups() const { return divide_up(count_, group_tiles_); }

  __device__ key_tile operator[](unsigned tile) const {
    const sort_segments& segments = call_.segments;
    long_segment segment{{0, row_length_}, 0};
    if (call_.ragged) {
      segment = segments.longs[segments.tile_owners[tile]];
    } else if (segments.rows > 1) {
      const unsigned row = tile / row_tiles_;
      segment = {{row * row_length_, row_length_}, row * row_tiles_};
    }
    const std::int64_t before =
        std::int64_t{tile - segment.first_tile} * call_.segments.tile_length;
    return {segment.keys.begin, segment.keys.begin + before,
            static_cast<int>(
                smaller<std::int64_t>(segment.keys.length - before, call_.segments.tile_length)),
            segment.first_tile, segment.first_tile + tiles_in(segment.keys.length)};
  }

  /// The keys with this digit in all tiles before `tile`, whatever their segment.
  __device__ std::int64_t keys_before(unsigned tile, unsigned digit) const {
    if (tile == 0) return 0;
    return call_.group_counts[((tile - 1) / group_tiles_ * digit_count) + digit] +
           counts_of(tile - 1)[digit];
  }

  __device__ unsigned* counts_of(unsigned tile) const {
    return reinterpret_cast<unsigned*>(call_.histograms + (tile * tile_count_bytes));
  }

  /// The records that the tile histograms have room for.
  template <bool Stable>
  __device__ unsigned records() const {
    return (call_.histogram_bytes - (count_ * tile_count_bytes)) / record_bytes(Stable);
  }

  template <bool Stable>
  __device__ std::uint16_t* record(unsigned index) const {
    return reinterpret_cast<std::uint16_t*>(call_.histograms + (count_ * tile_count_bytes) +
                                            (index * record_bytes(Stable)));
  }

 private:
  /// A tile's length is a power of two.
  __device__ unsigned tiles_in(std::int64_t keys) const {
    return (keys + call_.segments.tile_length - 1) >> (31 - __clz(call_.segments.tile_length));
  }

  const pass_arguments<Word>& call_;
  std::int64_t row_length_ = 0;
  unsigned row_tiles_ = 0;
  unsigned count_ = 0;
  unsigned group_tiles_ = 1;
};

}  // namespace warpwright::detail::sort::gpu

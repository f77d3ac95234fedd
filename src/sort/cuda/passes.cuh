#pragma once

#include <cstdint>

#include "sort/cuda/columns.cuh"

// Long segments are sorted a digit at a time, from the lowest. A pass counts each tile's digits,
// sums those counts, and moves each tile's keys; no block ever waits for another. The first count
// also finds which bits vary, and from that the GPU plans which passes run and between which
// buffers.

namespace warpwright::detail::gpu {

inline constexpr int max_digits = 64 / digit_bits;

/// Of the blocks that count and move a tile, each of which takes a stretch of it. A warp costs the
/// tile 512 bytes of scratch, which values make affordable.
WARPWRIGHT_HOST_DEVICE constexpr int pass_warps(bool stable) { return stable ? 16 : 8; }

template <bool Stable>
inline constexpr int pass_threads = pass_warps(Stable) * warp_width;

/// The rounds that a warp ranks at a time.
inline constexpr int rank_batch = 8;

/// The three homes of a column, as indices into `pass_column::homes`.
enum class home : std::uint8_t { input, output, spare };

struct pass_step {
  bool runs;
  home from;
  home to;
  /// The lowest bit that this round of passes has sorted by.
  std::uint8_t first_shift;
};

struct pass_column {
  void* homes[3];
  int item_bytes;
  int unit;

  __device__ column_move for_step(const pass_step& step) const {
    return {homes[static_cast<int>(step.from)], homes[static_cast<int>(step.to)], item_bytes, unit};
  }
};

/// A round of passes has a step for each digit. 64-bit keys may take only their top digits in the
/// first round, and then `finish` puts each short run of equal tops in order. If it cannot, a
/// second round sorts by every digit.
struct pass_plan {
  pass_step rounds[2][max_digits];
  pass_step finish;
  /// `finish` sorts runs that agree in the bits from here up.
  int finish_shift;
  unsigned unfinished;
  /// Of the pass that is running.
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
  sort_segments segments;
  pass_column keys;
  pass_column values;
  int tile_length;
  /// A block has room to fetch a tile's values along with its keys.
  bool values_early;
  pass_plan* plan;
  /// For each tile, its group's digit counts up to and with it.
  unsigned* tile_counts;
  /// For each of its warps, the rank in the tile at which that warp's keys of each digit start.
  std::uint16_t* warp_starts;
  /// For each group, the counts of the groups before it.
  std::uint64_t* group_counts;
  Word* group_varying;
  int groups;
  int round;
  int digit;
  int shift;

  /// The first count runs before there is a plan.
  __device__ bool is_first() const { return round == 0 && digit == 0; }

  __device__ pass_step step() const {
    return round == 1 && plan->unfinished == 0 ? pass_step{} : plan->rounds[round][digit];
  }
};

/// Calls `visit(codes, first, valid, rounds)` on each batch of this warp's stretch of a tile. This
/// lane has `valid` of the codes, the first of them from `first` in the tile, and no lane has more
/// than `rounds`.
template <bool Stable, int Batch, class Word, class Visit>
__device__ __forceinline__ void for_each_batch(const pass_arguments<Word>& call, const void* keys,
                                               std::int64_t begin, int count, Visit visit) {
  const int stretch = static_cast<unsigned>(call.tile_length) / pass_warps(Stable);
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
    if (segments.counts != nullptr) {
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
    if (segments.counts != nullptr) {
      segment = segments.longs[segments.tile_owners[tile]];
    } else if (segments.rows > 1) {
      const unsigned row = tile / row_tiles_;
      segment = {{row * row_length_, row_length_}, row * row_tiles_};
    }
    const std::int64_t before = std::int64_t{tile - segment.first_tile} * call_.tile_length;
    return {
        segment.keys.begin, segment.keys.begin + before,
        static_cast<int>(smaller<std::int64_t>(segment.keys.length - before, call_.tile_length)),
        segment.first_tile, segment.first_tile + tiles_in(segment.keys.length)};
  }

  /// The keys with this digit in all tiles before `tile`, whatever their segment.
  __device__ std::int64_t keys_before(unsigned tile, unsigned digit) const {
    if (tile == 0) return 0;
    return call_.group_counts[((tile - 1) / group_tiles_ * digit_count) + digit] +
           call_.tile_counts[(std::size_t{tile - 1} * digit_count) + digit];
  }

 private:
  /// A tile's length is a power of two.
  __device__ unsigned tiles_in(std::int64_t keys) const {
    return (keys + call_.tile_length - 1) >> (31 - __clz(call_.tile_length));
  }

  const pass_arguments<Word>& call_;
  std::int64_t row_length_ = 0;
  unsigned row_tiles_ = 0;
  unsigned count_ = 0;
  unsigned group_tiles_ = 1;
};

}  // namespace warpwright::detail::gpu

#pragma once

#include <cstdint>

#include "sort/cuda/sample/levels.cuh"

// Gathering a bucket from the tiles of its segment.

namespace warpwright::detail::sort::gpu::sample {

/// Sums over some tiles: of a bucket's items, and of those of the buckets before it.
struct bucket_extent {
  std::int64_t length;
  std::int64_t before;
};

/// Some items of a bucket, counted from the start of its piece in `tile`.
struct bucket_range {
  unsigned tile;
  unsigned end_tile;
  std::int64_t skipped;
  int count;
};

template <class Word, bool Stable>
class bucket_pieces {
 public:
  /// A bucket of the call's parent level.
  __device__ bucket_pieces(const level_call<Word>& call, const segment_plan<Word>& segment,
                           int bucket)
      : call_(call),
        starts_(call.parent.starts +
                (std::int64_t{segment.first_tile} * (call.parent.fan_out + 1)) + bucket),
        begin_(segment.begin) {}

  struct piece {
    int start;
    int length;
  };

  __device__ piece operator[](unsigned tile) const {
    const std::uint16_t* entry = starts_ + (std::int64_t{tile} * (call_.parent.fan_out + 1));
    return {entry[0], entry[1] - entry[0]};
  }

  __device__ std::int64_t begin_of(unsigned tile) const {
    return begin_ + (std::int64_t{tile} * call_.shape.tile_length);
  }

  /// Stages what there is of a range: one `part` of each value, and the keys with the first part.
  /// Returns the extent in all the range's tiles. The whole block calls this, and the stage must be
  /// free.
  __device__ __forceinline__ bucket_extent stage(bucket_range range, int part) const {
    auto [tile, end_tile, skipped, room] = range;
    bucket_extent extent{};
#pragma unroll 1
    for (; tile < end_tile; tile += threads) {
      constexpr std::int64_t far = 1 << 24;  // More than a batch holds.
      const auto first = static_cast<int>(larger(smaller(extent.length - skipped, far), -far));
      list_pieces(tile, end_tile - tile, first, room);
      const auto batch = memory().batch;
      extent = {extent.length + batch.length, extent.before + batch.before};
      if (larger(first, 0) < smaller(first + batch.length, room))
        copy_pieces(begin_of(tile), batch.first, batch.last, part);
    }
    finish_staging<threads>();
    return extent;
  }

 private:
  /// Narrow copies hold lines of L1 while they wait, and few are left, so they had better wait for
  /// L2 alone.
  __device__ static void prefetch(const column_move& column, std::int64_t first, int count) {
    constexpr int step = 64;
    const auto* from = static_cast<const std::byte*>(column.from) + (first * column.item_bytes);
    const int last = (count * column.item_bytes) - 1;
#pragma unroll
    for (int at = 0; at < 4 * step; at += step) {
      if (last >= 0 && at < last + step) prefetch_to_l2(from + smaller(at, last));
    }
  }

  /// Lists the pieces of a batch of tiles that reach into the stage, a thread to each. The batch
  /// starts at the place `first`, which may lie outside the stage.
  __device__ __forceinline__ void list_pieces(unsigned tile, unsigned tiles, int first,
                                              int room) const {
    // One scan sums the pieces' lengths and counts those that are not empty.
    constexpr int count_shift = 22;
    constexpr unsigned lengths = (1U << count_shift) - 1;
    static_assert(threads * most_items <= 1 << count_shift);
    block_memory& shared = memory();
    auto* totals = reinterpret_cast<uint2*>(shared.warp_words[0]);
    const int lane = lane_index();
    const int warp = block_warp();
    const bool has_tiles = warp * warp_width < tiles;
    piece own{};
    unsigned earlier = 0;
    if (has_tiles) {
      if (threadIdx.x < tiles) {
        own = (*this)[tile + threadIdx.x];
        prefetch(call_.keys, begin_of(tile + threadIdx.x) + own.start, own.length);
        if (Stable) prefetch(call_.values, begin_of(tile + threadIdx.x) + own.start, own.length);
      }
      const unsigned both = own.length + (own.length > 0 ? 1U << count_shift : 0);
      const uint2 total{running_sum(both),
                        __reduce_add_sync(all_lanes, static_cast<unsigned>(own.start))};
      if (lane == warp_width - 1) totals[warp] = total;
      earlier = total.x - both;
    }
    __syncthreads();  // The warps' totals are stored, and the last batch has been read.
    if (has_tiles) {
      const uint2 total = lane < warps && lane * warp_width < tiles ? totals[lane] : uint2{};
      earlier += __reduce_add_sync(all_lanes, lane < warp ? total.x : 0);
      const auto length = static_cast<int>(__reduce_add_sync(all_lanes, total.x & lengths));
      const auto before = static_cast<int>(__reduce_add_sync(all_lanes, total.y));
      if (threadIdx.x == 0) {
        shared.batch.length = length;
        shared.batch.before = before;
      }
      const auto index = static_cast<int>(earlier >> count_shift);
      const int position = first + static_cast<int>(earlier & lengths);
      const int begin = larger(position, 0);
      const int end = smaller(position + own.length, room);
      if (begin < end) {
        shared.pieces[index] = {
            static_cast<std::uint16_t>(begin), static_cast<std::uint16_t>(end),
            (static_cast<int>(threadIdx.x) * call_.shape.tile_length) + own.start - position};
        if (begin == larger(first, 0)) shared.batch.first = index;
        if (end == smaller(first + length, room)) shared.batch.last = index;
      }
    }
    __syncthreads();  // The pieces are listed.
  }

  /// A team of half a warp copies a piece, up to four items a lane in each turn. If there are more
  /// teams than pieces, several take turns at each.
  __device__ __forceinline__ void copy_pieces(std::int64_t base, int first, int last,
                                              int part) const {
    constexpr int lanes = 16;
    constexpr int turn = 4 * lanes;
    constexpr int teams = threads / lanes;
    const int sharer_bits = larger(__clz(last - first) - (32 - log2_up(teams)), 0);
    const int team = static_cast<int>(threadIdx.x) / lanes;
    const int skipped =
        ((team & ((1 << sharer_bits) - 1)) * turn) + static_cast<int>(threadIdx.x % lanes);
    // Calls `copy(place, source, left)` on each turn, in which this lane's items are `lanes` apart.
    const auto for_each_turn = [&](auto copy) {
#pragma unroll 1
      for (int index = first + (team >> sharer_bits); index <= last; index += teams) {
        const staged_piece each = memory().pieces[index];
        int place = each.begin + skipped;
#pragma unroll 1
        do {
          copy(place, each.source + place, each.end - place);
          place += turn << sharer_bits;
        } while (place < each.end);
      }
    };
    const auto copy_turn = [&]<class Item>(Item* to, const Item* from, auto step, int left) {
#pragma unroll
      for (int i = 0; i < turn; i += lanes) {
        if constexpr (sizeof(Item) >= 4) {
          copy_async_if<sizeof(Item)>(i < left, shared_address(to) + (i * sizeof(Item)),
                                      from + (i * step));
        } else if (i < left) {
          to[i] = from[i * step];
        }
      }
    };
    const Word* keys = static_cast<const Word*>(call_.keys.from) + base;
    const auto copy_keys = [&](int place, int source, int left) {
      copy_turn(staged_keys<Word>() + place, keys + source, known_count<1>{}, left);
    };
    if (!Stable || call_.values.item_bytes == 0) return for_each_turn(copy_keys);
    with_parts(call_.values, [&]<class Unit, class Parts>(Unit, Parts parts) {
      const Unit* values = static_cast<const Unit*>(call_.values.from) + (base * parts) + part;
      for_each_turn([&](int place, int source, int left) {
        if (!std::is_same_v<Parts, int> || part == 0) copy_keys(place, source, left);
        copy_turn(reinterpret_cast<Unit*>(call_.staged_values()) + place, values + (source * parts),
                  parts, left);
      });
    });
  }

  const level_call<Word>& call_;
  const std::uint16_t* starts_;
  std::int64_t begin_;
};

/// `stage` for the rarer cases, which share one copy of its code.
template <class Word, bool Stable>
__device__ __noinline__ void stage_again(bucket_pieces<Word, Stable> pieces, bucket_range range,
                                         int part) {
  __syncthreads();  // The stage has been read.
  pieces.stage(range, part);
}

}  // namespace warpwright::detail::sort::gpu::sample

#pragma once

#include <cstdint>

#include <warpwright/cuda/block/scan.cuh>

#include "sort/cuda/count_kernels.cuh"

namespace warpwright::detail::sort::gpu {

/// A block's work on the tiles of a pass. Each warp's counters start at the ranks that the count
/// kernel recorded, so one atomic ranks a key. Keys are ordered by digit in a shared-memory array,
/// the line, so that each digit's keys are written to memory contiguously. A stable sort puts each
/// key's digit and position in the line instead, and uses the line to move keys and values.
template <class Word, bool Stable>
class tile_scatter {
  static constexpr int threads = pass_threads<Stable>;
  static constexpr int warps = pass_warps(Stable);

 public:
  struct storage {
    alignas(vector_bytes) unsigned counters[warps][digit_count];
    /// For each digit, from a rank in the tile to a place in memory.
    std::int64_t offsets[digit_count];
    block_storage<std::int64_t, threads> scan;
    count_scan_storage<threads> count_scan;
    unsigned next_tile;
  };

  /// The line is preceded by a zero sentinel, for the order check. A stable sort's stage follows
  /// the line.
  __host__ __device__ static std::size_t line_bytes(int length, int key_bytes) {
    return (length * (Stable ? sizeof(unsigned) : key_bytes)) + vector_bytes;
  }

  __device__ tile_scatter(const pass_arguments<Word>& call, const pass_step& step, storage& memory)
      : call_(call), step_(step), memory_(memory) {
    if (threadIdx.x == 0) line<Word>()[-1] = 0;
  }

  /// Finds where this thread's digit starts in a segment, less its count in earlier segments.
  __device__ void enter_segment(const tile_list<Word>& tiles, const key_tile& tile) {
    const auto before = [&](unsigned index) {
      return threadIdx.x < digit_count ? tiles.keys_before(index, threadIdx.x) : 0;
    };
    const std::int64_t outside = before(tile.first_tile);
    const auto add = [](std::int64_t a, std::int64_t b) { return a + b; };
    base_ =
        tile.segment_begin - outside +
        block_exclusive_scan(before(tile.end_tile) - outside, add, std::int64_t{0}, memory_.scan)
            .prefix;
  }

  __device__ __forceinline__ void run(const tile_list<Word>& tiles, unsigned index,
                                      const key_tile& tile) const {
    const column_mover<threads> mover{
        tile.begin, tile.count,
        dynamic_shared() + line_bytes(call_.segments.tile_length, sizeof(Word))};
    const column_move keys = call_.keys.between(step_.from, step_.to, tile.segment_begin);
    const std::uint16_t* starts = record_of(tiles, index, tile);
    const column_move values = call_.values.between(step_.from, step_.to);
    const bool values_early = Stable && call_.values_early && values.from != nullptr;
    const column_mover<threads> early{tile.begin, tile.count,
                                      mover.stage + (call_.segments.tile_length * keys.item_bytes)};
    uint4 own_starts = reinterpret_cast<const uint4*>(starts)[threadIdx.x];
    if constexpr (Stable) {
      mover.start_load(keys, 0);
      close_copy_group();
      if (values_early) early.start_load(values, 0);
      close_copy_group();
    }
    if (threadIdx.x < digit_count)
      memory_.offsets[threadIdx.x] =
          base_ + tiles.keys_before(index, threadIdx.x) - starts[threadIdx.x];
    if constexpr (Stable) {
      wait_for_copy_groups<1>();
      __syncthreads();  // The keys have landed.
    }

    const bool widens = step_.is_last && call_.wide_indices != nullptr;
    bool wrong = false;
    const auto checked_entry = [&]<class Entry>(int rank, Entry sorted_bits) {
      const Entry found = line<Entry>()[rank];
      wrong |= (line<Entry>()[rank - 1] & sorted_bits) > (found & sorted_bits);
      return found;
    };
    const auto route = [&](int rank, unsigned found) {
      return item_route{static_cast<int>(found & 0xffff), memory_.offsets[found >> 16] + rank};
    };
    // See `count_digits` for `loosely`. A second try writes the same places.
    for (bool loosely = true;; loosely = wrong = false,
              own_starts = reinterpret_cast<const uint4*>(starts)[threadIdx.x]) {
      set_counters(own_starts);
      line_up(Stable ? mover.stage : keys.from, Stable ? 0 : tile.begin, tile.count, loosely);
      __syncthreads();  // The line and the offsets are complete.
      if constexpr (Stable) {
        if (widens) {
#pragma unroll 4
          for (auto rank = static_cast<int>(threadIdx.x); rank < tile.count; rank += threads)
            checked_entry(rank, ~0U);
        } else {
          mover.store(keys, 0, [&](int rank) { return route(rank, checked_entry(rank, ~0U)); });
        }
      } else {
        // Bare keys arrived sorted by the earlier digits, so they must now be sorted by those
        // digits and this digit together.
        const int above = larger<int>((8 * sizeof(Word)) - step_.shift - digit_bits, 0);
        const Word sorted_bits = (~Word{0} << step_.first_shift) & (~Word{0} >> above);
        with_key<Word>(keys.item_bytes, [&]<class Key>(Key) {
          write_ranks<threads>(static_cast<Key*>(keys.to), tile.count, [&](int rank) {
            const Word code = to_word<Word>(checked_entry(rank, from_word<Key>(sorted_bits)));
            return placed_item<Key>{from_word<Key>(call_.order.decode(code)),
                                    memory_.offsets[digit_at(code, step_.shift)] + rank};
          });
        });
      }
      if (values_early) wait_for_copies();  // The barrier below publishes the values.
      if (__syncthreads_or(wrong ? 1 : 0) == 0 || !loosely) break;
    }
    if constexpr (Stable) {
      const auto value_route = [&](int rank) { return route(rank, line<unsigned>()[rank]); };
      const std::int64_t first_index = tile.begin - tile.segment_begin;
      if (!widens)
        return values_early ? early.store(values, 0, value_route)
                            : mover.move(values, first_index, value_route);
      write_wide_indices(values_early ? early : mover, values, values_early, first_index,
                         value_route);
    }
  }

 private:
  template <class Entry>
  __device__ static Entry* line() {
    return reinterpret_cast<Entry*>(dynamic_shared() + vector_bytes);
  }

  /// The last pass of an argsort. As `column_mover::move`, unless the values are `staged` already.
  template <class Route>
  __device__ __forceinline__ void write_wide_indices(const column_mover<threads>& mover,
                                                     const column_move& values, bool staged,
                                                     std::int64_t first_index, Route route) const {
    if (values.from != nullptr && !staged) {
      mover.start_load(values, 0);
      mover.finish_load();
    }
    const auto* indices = reinterpret_cast<const unsigned*>(mover.stage);
    write_ranks<threads>(call_.wide_indices, mover.count, [&](int rank) {
      const auto [source, target] = route(rank);
      return placed_item<std::uint64_t>{
          values.from != nullptr ? indices[source] : static_cast<unsigned>(first_index + source),
          target};
    });
  }

  /// If the tile histograms cannot hold a record of every tile, each block takes one of the last
  /// records as its own scratch, and recounts the tiles that have no record.
  __device__ __forceinline__ const std::uint16_t* record_of(const tile_list<Word>& tiles,
                                                            unsigned index,
                                                            const key_tile& tile) const {
    const unsigned records = tiles.template records<Stable>();
    if (records >= tiles.count() || index < records - gridDim.x)
      return tiles.template record<Stable>(index);
    std::uint16_t* starts = tiles.template record<Stable>(records - 1 - blockIdx.x);
    unsigned* counts = memory_.counters[threadIdx.x / warp_width];
    clear_warp_counts(counts);
    count_tile<Stable>(call_, step_, tile, counts, [](Word) {});
    record_tile(memory_.counters, memory_.count_scan, starts);
    __syncthreads();  // The record is complete.
    return starts;
  }

  /// A lane has eight of its warp's starts.
  __device__ void set_counters(uint4 pairs) const {
    auto* own = reinterpret_cast<uint4*>(memory_.counters) + (2 * threadIdx.x);
    own[0] = {pairs.x & 0xffff, pairs.x >> 16, pairs.y & 0xffff, pairs.y >> 16};
    own[1] = {pairs.z & 0xffff, pairs.z >> 16, pairs.w & 0xffff, pairs.w >> 16};
    __syncwarp();  // The warp's counters are set.
  }

  __device__ __forceinline__ void line_up(const void* keys, std::int64_t begin, int count,
                                          bool loosely) const {
    unsigned* counters = memory_.counters[threadIdx.x / warp_width];
    for_each_batch<Stable, rank_batch>(
        call_, keys, begin, count,
        [&](const auto& codes, [[maybe_unused]] int first, auto valid, int /*rounds*/) {
          const auto digit_of = [&](int i) { return digit_at(codes[i], step_.shift); };
          int ranks[rank_batch];
          count_digits<digit_bits>(counters, digit_of, ranks, rank_batch, valid,
                                   loosely && !crowded(digit_of(0)));
          const auto store = [&](auto entry_of) {
#pragma unroll
            for (int i = 0; i < rank_batch; ++i) {
              if (i < valid) line<decltype(entry_of(0))>()[ranks[i]] = entry_of(i);
            }
          };
          if constexpr (Stable) {
            store(
                [&](int i) -> unsigned { return (digit_of(i) << 16) + first + (i * warp_width); });
          } else {
            with_key<Word>(call_.keys.item_bytes, [&]<class Key>(Key) {
              store([&](int i) { return from_word<Key>(codes[i]); });
            });
          }
        });
  }

  const pass_arguments<Word>& call_;
  const pass_step& step_;
  storage& memory_;
  std::int64_t base_ = 0;
};

/// Blocks take tiles strictly in order. Neighbouring tiles write parts of the same sectors, and if
/// both parts of a sector are not in L2 together, the sector costs a read and two writes of memory.
template <class Word, bool Stable>
__global__ void __launch_bounds__(pass_threads<Stable>, Stable ? 1 : 3)
    scatter_kernel(const __grid_constant__ pass_arguments<Word> call) {
  __shared__ typename tile_scatter<Word, Stable>::storage memory;
  wait_for_prior_grid();
  const pass_step step = call.step();
  if (!step.runs) return;
  const tile_list<Word> tiles(call);
  tile_scatter<Word, Stable> scatter(call, step, memory);

  unsigned segment = ~0U;
  for (unsigned index = blockIdx.x; index < tiles.count(); index = memory.next_tile) {
    const key_tile tile = tiles[index];
    if (tile.first_tile != segment) scatter.enter_segment(tiles, tile);
    segment = tile.first_tile;
    scatter.run(tiles, index, tile);
    if (gridDim.x >= tiles.count()) return;
    if (threadIdx.x == 0) memory.next_tile = gridDim.x + atomicAdd(&call.plan->tiles_taken, 1);
    __syncthreads();  // The next tile is known, and this one has left shared memory.
  }
}

}  // namespace warpwright::detail::sort::gpu

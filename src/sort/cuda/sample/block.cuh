#pragma once

#include <cstdint>

#include <warpwright/detail/sort/count_scan.cuh>

#include "sort/cuda/columns.cuh"
#include "sort/cuda/sample/shape.hpp"

// A block's shared memory, and the ranking that its kernels share. Keys and values stay where they
// were staged. The line lists their places in the wanted order, each in the low bits of an entry.

namespace warpwright::detail::sort::gpu::sample {

inline constexpr int warps = threads / warp_width;
inline constexpr int bucket_bits = log2_up(most_buckets);
inline constexpr int place_bits = log2_up(most_items);

/// The blocks of a multiprocessor. Only the narrowest keys leave shared memory for a third.
template <class Word, bool Stable>
inline constexpr int resident = sizeof(Word) == 4 && !Stable ? 3 : 2;

/// A part of a bucket that lies in one tile, and the places that it gets in the stage.
struct alignas(8) staged_piece {
  std::uint16_t begin;
  std::uint16_t end;
  int source;
};

struct block_memory {
  staged_piece pieces[threads];
  std::uint64_t tree[most_buckets];
  count_scan_storage<threads> scan;
  std::uint64_t warp_words[2][warps];
  /// Of the pieces that are being gathered: the first and the last to be staged, the sum of their
  /// lengths, and that of their starts.
  alignas(vector_bytes) struct {
    int first;
    int last;
    int length;
    int before;
  } batch;
};
static_assert(sizeof(block_memory) <= static_bytes - 128);

__device__ inline block_memory& memory() {
  __shared__ block_memory all;
  return all;
}

__device__ inline unsigned* line() { return reinterpret_cast<unsigned*>(dynamic_shared()); }
__device__ inline int place_in(unsigned entry) { return static_cast<int>(entry % most_items); }

template <class Word>
__device__ Word* staged_keys() {
  return reinterpret_cast<Word*>(dynamic_shared() + line_bytes);
}

/// Shares out `count` places so that each warp has a stretch of them, 32 to a round. A test of each
/// item would cost more than its ranking, so a warp with any place ranks all its rounds.
struct warp_stretch {
  int rounds;
  int first;
  /// This lane's places that are below `count`.
  int valid;
  bool is_empty;
  bool is_full;

  __device__ explicit warp_stretch(int count)
      : rounds(4 * static_cast<int>(divide_up<unsigned>(count, 4 * threads))) {
    const int begin = block_warp() * rounds * warp_width;
    first = begin + lane_index();
    valid = smaller(rounds, items_from(first, warp_width, count));
    is_empty = begin >= count;
    is_full = begin + (rounds * warp_width) <= count;
  }

  __device__ int operator[](int round) const { return first + (round * warp_width); }

  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
    if (!is_empty) for_each_round<thread_items>(rounds, visit);
  }
};

/// Puts entries in the line in order of their upper halves, which are digits below `digits`. Equal
/// digits keep their order, unless `loosely`; see `count_digits`. Gives thread d the rank at which
/// digit d starts, or one past the count. The line must be free, as the counters borrow it.
__device__ __forceinline__ int line_up(unsigned (&entries)[thread_items],
                                       const warp_stretch& stretch, int digits, bool loosely) {
  // Places past the count go last, and only votes are sure to keep them there.
  if (!stretch.is_full) {
    stretch.for_each(
        [&](int i) { entries[i] = i < stretch.valid ? entries[i] : (digits - 1) << 16; });
    loosely = false;
  }
  unsigned* own = line() + (block_warp() * most_buckets);
#pragma unroll
  for (int quad = 0; quad < most_buckets / 4; quad += warp_width) {
    if (4 * (quad + lane_index()) < digits) reinterpret_cast<uint4*>(own)[quad + lane_index()] = {};
  }
  __syncwarp();  // The warp's counters are zero.
  const auto digit_of = [&](int i) { return entries[i] >> 16; };
  int ranks[thread_items];
  if (!stretch.is_empty)
    count_digits<bucket_bits>(own, digit_of, ranks, stretch.rounds, known_count<thread_items>{},
                              loosely && !crowded(digit_of(0)));
  __syncthreads();  // Every warp has counted.

  unsigned* column = line() + threadIdx.x;
  unsigned total = 0;
  if (threadIdx.x < digits) {
#pragma unroll
    for (int warp = 0; warp < warps; ++warp) total += column[warp * most_buckets];
  }
  const unsigned start = scan_counts(total, memory().scan).earlier;
  if (threadIdx.x < digits) {
    unsigned rank = start;
#pragma unroll 8
    for (int warp = 0; warp < warps; ++warp) {
      const unsigned count = column[warp * most_buckets];
      column[warp * most_buckets] = rank;
      rank += count;
    }
  }
  __syncthreads();  // The counters hold the warps' first ranks.
  stretch.for_each([&](int i) { ranks[i] += own[digit_of(i)]; });
  __syncthreads();  // The counters have been read.
  stretch.for_each([&](int i) { line()[ranks[i]] = entries[i]; });
  __syncthreads();  // The line is complete.
  return static_cast<int>(start);
}

/// The counters of `line_up_in_any_order`, which must be cleared a barrier before it is called.
__device__ inline unsigned* block_counters() {
  __shared__ unsigned counters[most_buckets];
  return counters;
}

/// As `line_up`, but equal digits may come in any order, so the warps can share their counters.
/// The line gets `entry_of(i)` for each valid item.
template <class EntryOf>
__device__ __forceinline__ int line_up_in_any_order(unsigned (&entries)[thread_items],
                                                    const warp_stretch& stretch, EntryOf entry_of) {
  unsigned* counters = block_counters();
  // An entry's lower half becomes its rank among equal digits.
  const auto set_rank = [&](int i, unsigned rank) {
    entries[i] = __byte_perm(entries[i], rank, 0x3254);
  };
  if (stretch.is_full && !crowded(entries[0] >> 16)) {
    stretch.for_each([&](int i) { set_rank(i, atomicAdd(counters + (entries[i] >> 16), 1)); });
  } else {
    // The lanes that have the first lane's digit share one atomic.
    stretch.for_each([&](int i) {
      const unsigned digit = entries[i] >> 16;
      const bool follows = digit == shuffle(digit, 0) && i < stretch.valid;
      const unsigned peers = __ballot_sync(all_lanes, static_cast<int>(follows));
      unsigned rank = 0;
      if (follows ? lane_index() == 0 : i < stretch.valid)
        rank = atomicAdd(counters + digit, follows ? __popc(peers) : 1);
      const unsigned shared_rank = shuffle(rank, 0) + __popc(peers & lower_lanes());
      set_rank(i, follows ? shared_rank : rank);
    });
  }
  __syncthreads();  // Every warp has counted.
  const unsigned start = scan_counts(counters[threadIdx.x], memory().scan).earlier;
  counters[threadIdx.x] = start;
  __syncthreads();  // The counters hold the starts.
  stretch.for_each([&](int i) {
    const unsigned rank = counters[entries[i] >> 16] + (entries[i] & 0xffff);
    if (i < stretch.valid) line()[rank] = entry_of(i);
  });
  __syncthreads();  // The line is complete.
  return static_cast<int>(start);
}

/// Lists `count` places in their own order. The line must be free.
__device__ inline void line_up_as_staged(int count) {
#pragma unroll 4
  for (auto place = static_cast<int>(threadIdx.x); place < count; place += threads)
    line()[place] = place;
  __syncthreads();  // The line is complete.
}

}  // namespace warpwright::detail::sort::gpu::sample

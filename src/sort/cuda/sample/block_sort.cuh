#pragma once

#include <cstdint>

#include "sort/cuda/sample/block.cuh"
#include "sort/cuda/sample/networks.cuh"

// A block's stable sort of its staged keys, which leaves their order in the line.

namespace warpwright::detail::sort::gpu::sample {

/// Cuts a range of codes into even buckets.
template <class Word>
struct linear_map {
  static constexpr int fraction_bits = 18;

  Word least;
  Word most;
  int shift;
  unsigned scale;

  __device__ static linear_map over(Word least, Word most, int buckets) {
    const Word range = larger<Word>(most - least, 1);
    linear_map map{least, most, sizeof(Word) == 8 ? __clzll(range) : __clz(range), 0};
    // The constant is just under 2^50, so that no rounding can give a bucket too many.
    map.scale = static_cast<unsigned>(__fdividef(static_cast<float>(buckets) * 0x1.ffffp49F,
                                                 static_cast<float>(map.top_bits(range))));
    return map;
  }

  /// The bucket of a code in the range, in fixed point.
  __device__ unsigned position(Word code) const { return __umulhi(top_bits(code - least), scale); }
  /// Codes outside the range go to the buckets at its ends.
  __device__ unsigned bucket(Word code) const {
    return position(larger(least, smaller(code, most))) >> fraction_bits;
  }

 private:
  __device__ unsigned top_bits(Word distance) const {
    return static_cast<unsigned>((distance << shift) >> (8 * (sizeof(Word) - 4)));
  }
};

/// The least of the lanes' words. The whole warp calls this.
template <class Word>
__device__ Word warp_least(Word word) {
  if constexpr (sizeof(Word) == 4) {
    return __reduce_min_sync(all_lanes, word);
  } else {
    const auto high = static_cast<unsigned>(word >> 32);
    const unsigned top = __reduce_min_sync(all_lanes, high);
    return (Word{top} << 32) |
           __reduce_min_sync(all_lanes, high == top ? static_cast<unsigned>(word) : ~0U);
  }
}

/// Widens each thread's bounds to those of the whole block. It passes a barrier.
template <class Word>
__device__ void share_bounds(Word& least, Word& most) {
  auto& words = memory().warp_words;
  least = warp_least(least);
  most = warp_least<Word>(~most);
  if (lane_index() < 2)
    words[lane_index()][threadIdx.x / warp_width] = lane_index() == 0 ? least : most;
  __syncthreads();  // Every warp's bounds are stored.
  least = warp_least(static_cast<Word>(words[0][threadIdx.x % warps]));
  most = ~warp_least(static_cast<Word>(words[1][threadIdx.x % warps]));
}

template <class Word, bool Stable>
class block_sorter {
  using map = linear_map<Word>;
  /// An entry of the line has the low bits of its fine bucket's first rank, then the top of the
  /// key's fraction of that bucket, and then its place.
  static constexpr int start_bits = 6;
  static constexpr int kept_bits = 32 - start_bits - place_bits;
  /// A thread sorts this many entries. An odd number of vectors keeps lanes in different banks.
  static constexpr int run = 20;
  /// Every other pass merges the last entries of one run with the rest of the next.
  static constexpr int overlap = 8;
  static constexpr unsigned most_in_bucket = 32;
  static_assert(run + most_in_bucket <= 1 << start_bits && 2 * run <= line_margin);

 public:
  __device__ block_sorter(const key_order<Word>& order, int count) : order_(order), count_(count) {}

  __device__ Word code_at(int place) const {
    return code_of<Stable>(order_, staged_keys<Word>()[place]);
  }
  /// After `sort`.
  __device__ Word code_of_rank(int rank) const { return code_at(place_in(line()[rank])); }

  /// The keys' range is cut into as many fine buckets as a block can have keys, so one counting
  /// sort leaves each key near its place. Sorting networks then finish short runs of the line. Ties
  /// go by place, so the order of the atomics does not matter.
  __device__ __forceinline__ void sort() const {
    const auto thread = static_cast<int>(threadIdx.x);
    const int rounds = items_from(block_warp() * warp_width, threads, count_);
    const int valid = items_from(thread, threads, count_);
    // Items past the count go through every step, but are not counted or stored, so none branches.
    const auto each = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < thread_items; ++i) {
        if (i % 2 == 0 && i > 0 && i >= rounds) break;
        visit(i);
      }
    };
    Word codes[thread_items];
    const Word spare = count_ > 0 ? staged_keys<Word>()[0] : 0;
    each(
        [&](int i) { codes[i] = i < valid ? staged_keys<Word>()[thread + (i * threads)] : spare; });
    encode_keys<Stable>(order_, codes, each);
    Word least = ~Word{0};
    Word most = 0;
    each([&](int i) {
      least = smaller(least, codes[i]);
      most = larger(most, codes[i]);
    });
    // The counters borrow the line, two to a word.
    auto* own_counters = reinterpret_cast<uint4*>(line()) + (2 * thread);
    own_counters[0] = own_counters[1] = {};
    share_bounds(least, most);
    if (least >= most) return line_up_as_staged(count_);
    const map fine = map::over(least, most - close_gap(codes, least, most, each), most_items);

    unsigned positions[thread_items];
    each([&](int i) {
      positions[i] = i < valid ? fine.position(codes[i]) : thread << (map::fraction_bits + 1);
    });
    // To save registers, a position's lowest bits give way to the key's rank in its bucket, and
    // later to its rank in the line.
    static_assert(most_in_bucket == 1 << (map::fraction_bits - kept_bits));
    // Atomics on one word take turns, so keys that plainly crowd are not counted.
    const bool is_alike = positions[0] == shuffle(positions[0], 0) && valid > 0;
    unsigned fullest =
        __popc(__ballot_sync(all_lanes, static_cast<int>(is_alike))) > 16 ? most_in_bucket : 0;
    if (fullest == 0) {
      each([&](int i) {
        const unsigned half = (positions[i] >> (map::fraction_bits - 4)) & 16;
        unsigned* word = line() + (positions[i] >> (map::fraction_bits + 1));
        const unsigned rank = (atomicAdd(word, (i < valid ? 1U : 0U) << half) >> half) & 0xffff;
        fullest = larger(fullest, rank);
        positions[i] = (positions[i] & -most_in_bucket) | rank;
      });
    }
    if (__syncthreads_or(static_cast<int>(fullest >= most_in_bucket)) != 0)
      return sort_by_digits(*this, least, most);
    scan_counters(own_counters);
    const bool has_long =
        __syncthreads_or(static_cast<int>(fullest > overlap)) != 0;  // The starts are stored.

    each([&](int i) {
      const unsigned start =
          reinterpret_cast<const std::uint16_t*>(line())[positions[i] >> map::fraction_bits];
      const unsigned fraction = positions[i] & ((1U << map::fraction_bits) - most_in_bucket);
      positions[i] = (start * ((1U << (32 - start_bits)) + 1)) +
                     (fraction * (most_items / most_in_bucket)) + (positions[i] % most_in_bucket);
    });
    __syncthreads();  // The starts have been read.
    each([&](int i) {
      if (i < valid)
        line()[place_in(positions[i])] =
            (positions[i] / most_items * most_items) | (thread + (i * threads));
    });
    if (thread < 2 * run) line()[count_ + thread] = (count_ + thread) << (32 - start_bits);
    __syncthreads();  // The buckets are filled.
    // In a wider range, different codes may have one bucket and one fraction.
    const bool is_exact = fine.shift > (8 * sizeof(Word)) - place_bits - kept_bits;
    if (sort_runs(has_long, !is_exact)) repair(*this, most_in_bucket);
  }

 private:
  /// Floats of both signs, or keys with an outlier, leave the middle of their range empty. This
  /// moves the upper codes down to the lower ones, and returns by how much.
  template <class Each>
  __device__ __forceinline__ static Word close_gap(Word (&codes)[thread_items], Word least,
                                                   Word most, Each each) {
    constexpr Word sixteen_binades = Word{1} << (sizeof(Word) == 8 ? 56 : 27);
    if (most - least < sixteen_binades) return 0;
    const Word middle = least + ((most - least) / 2);
    each([&](int i) {
      const bool is_upper = codes[i] > middle;
      most = is_upper ? smaller(most, codes[i]) : most;
      least = is_upper ? least : larger(least, codes[i]);
    });
    __syncthreads();  // The first bounds have been read.
    share_bounds(most, least);
    const Word gap = most - least - 1;
    each([&](int i) { codes[i] -= codes[i] > middle ? gap : 0; });
    return gap;
  }

  /// Turns each thread's counts into the ranks at which its buckets start.
  __device__ static void scan_counters(uint4* own) {
    const uint4 vectors[2] = {own[0], own[1]};
    unsigned pairs[8];
    memcpy(pairs, vectors, sizeof(pairs));
    unsigned sums = 0;
#pragma unroll
    for (const unsigned pair : pairs) sums += pair;
    unsigned start = scan_counts((sums & 0xffff) + (sums >> 16), memory().scan).earlier;
#pragma unroll
    for (unsigned& pair : pairs) {
      const unsigned running = pair * 0x10001;
      pair = (start * 0x10001) + (pair << 16);
      start += running >> 16;
    }
    own[0] = {pairs[0], pairs[1], pairs[2], pairs[3]};
    own[1] = {pairs[4], pairs[5], pairs[6], pairs[7]};
  }

  /// Lets `order` arrange the run that starts at rank `first`. It gets the entries with their
  /// starts counted from the earliest that is possible, so that they compare as integers.
  template <class Order>
  __device__ __forceinline__ static void arrange_run(int first, Order order) {
    auto* vectors = reinterpret_cast<uint4*>(line() + first);
    const unsigned base = (first - most_in_bucket) << (32 - start_bits);
    unsigned entries[run];
#pragma unroll
    for (int i = 0; i < run; i += 4) {
      const uint4 four = vectors[i / 4];
      memcpy(entries + i, &four, sizeof(four));
    }
#pragma unroll
    for (unsigned& entry : entries) entry -= base;
    order(entries);
#pragma unroll
    for (int i = 0; i < run; i += 4)
      vectors[i / 4] = {entries[i] + base, entries[i + 1] + base, entries[i + 2] + base,
                        entries[i + 3] + base};
  }

  /// Sorts the line by its entries. Two passes are enough unless a bucket `has_long` reach. With
  /// `finds_ties`, returns whether two entries may differ in their places alone.
  __device__ __forceinline__ bool sort_runs(bool has_long, bool finds_ties) const {
    const int first = static_cast<int>(threadIdx.x) * run;
    const int shifted = first + run - overlap;
    unsigned closest = has_long ? 0 : ~0U;
#pragma unroll 1
    for (;;) {
      if (first < count_) {
        arrange_run(first, [&](unsigned (&entries)[run]) {
          sort_items(entries);
          closest = smaller(closest, entries[run - overlap - 1] ^ entries[run - overlap]);
          if (first > 0 || !finds_ties) return;
#pragma unroll
          for (int i = 1; i < run - overlap; ++i)
            closest = smaller(closest, entries[i - 1] ^ entries[i]);
        });
      }
      __syncthreads();  // The runs are sorted.
      if (shifted < count_) {
        arrange_run(shifted, [&](unsigned (&entries)[run]) {
          merge_runs<16, 16 - overlap>(entries);
          if (!finds_ties) return;
#pragma unroll
          for (int i = 1; i < run; ++i) closest = smaller(closest, entries[i - 1] ^ entries[i]);
        });
      }
      const bool has_ties =
          __syncthreads_or(static_cast<int>(finds_ties && closest < most_items)) != 0;
      if (!has_long) return has_ties;
      // Only entries of one bucket can be out of order.
      const bool falls = shifted < count_ &&
                         line()[shifted] - line()[shifted - 1] > ~0U - (1U << (32 - start_bits));
      if (__syncthreads_or(static_cast<int>(falls)) == 0) return has_ties;
    }
  }

  /// Odd-even transposition, for a line that is nearly in order. False if it may still be out of
  /// order after `turns`.
  __device__ __noinline__ static bool repair(block_sorter keys, int turns) {
#pragma unroll 1
    for (int step = 0, moves = 1; step < 2 * turns; ++step) {
      int moved = 0;
#pragma unroll 2
      for (int rank = (2 * static_cast<int>(threadIdx.x)) + (step % 2); rank + 1 < keys.count_;
           rank += 2 * threads) {
        const unsigned first = line()[rank];
        const unsigned second = line()[rank + 1];
        if (keys.code_at(place_in(first)) <= keys.code_at(place_in(second))) continue;
        line()[rank] = second;
        line()[rank + 1] = first;
        moved = 1;
      }
      moved = __syncthreads_or(moved);
      if ((moved | moves) == 0) return true;
      moves = moved;
    }
    return false;
  }

  /// A radix sort, for keys that repeat or crowd. Their top digits often tell them apart, so it
  /// first tries one digit and then three, if that would save three passes.
  __device__ __noinline__ static void sort_by_digits(block_sorter keys, Word least, Word most) {
    const warp_stretch stretch(keys.count_);
    Word varying = 0;
#pragma unroll 2
    for (int i = 0; i < stretch.valid; ++i) varying |= keys.code_at(stretch[i]) - least;
    varying = warp_or(varying);
    if (lane_index() == 0) memory().warp_words[0][threadIdx.x / warp_width] = varying;
    line_up_as_staged(keys.count_);
    varying = warp_or(static_cast<Word>(memory().warp_words[0][threadIdx.x % warps]));
    const int lowest = __ffsll(static_cast<long long>(varying)) - 1;
    const int end = 64 - __clzll(static_cast<long long>(most - least));

#pragma unroll 1
    for (int tried = bucket_bits;; tried *= 3) {
      const int first = tried + (2 * bucket_bits) < end - lowest ? end - tried : lowest;
#pragma unroll 1
      for (int shift = first; shift < end; shift += bucket_bits) {
        if ((varying >> shift) % most_buckets == 0) continue;
        unsigned entries[thread_items];
        stretch.for_each([&](int i) {
          const int place = i < stretch.valid ? place_in(line()[stretch[i]]) : 0;
          const auto digit = static_cast<unsigned>((keys.code_at(place) - least) >> shift);
          entries[i] = (digit % most_buckets << 16) + place;
        });
        __syncthreads();  // The line has been read.
        line_up(entries, stretch, most_buckets, /*loosely=*/false);
      }
      if (first == lowest || repair(keys, tried == bucket_bits ? 1 : 3)) return;
    }
  }

  const key_order<Word>& order_;
  int count_;
};

}  // namespace warpwright::detail::sort::gpu::sample

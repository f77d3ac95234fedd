#pragma once

#include <warpwright/cuda/block/tile.cuh>
#include <warpwright/detail/core/standard.hpp>
#include <warpwright/detail/sort/count_scan.cuh>
#include <warpwright/detail/sort/ticket.cuh>

// Ranks of warp-striped digits. A round is one item from each lane. Votes on a digit's bits show
// each lane which other lanes have the same digit.

namespace warpwright::detail::sort {

/// Calls `visit(i)` on a thread's items, and may stop early after the block's first `rounds`.
template <int Items, class Visit>
__device__ __forceinline__ void for_each_round(int rounds, Visit visit) {
  constexpr int together = 4;  // Between two branches, so that their latencies overlap.
#pragma unroll
  for (int i = 0; i < Items; ++i) {
    if (i % together == 0 && i > 0 && i >= rounds) break;
    visit(i);
  }
}

/// A count that the compiler knows to be the same in all lanes.
template <int Count>
struct known_count {
  __device__ constexpr operator int() const { return Count; }
};

/// Adds the digits of each lane's first `valid` items to the warp's `counters`, round by round.
/// Each item's entry in `ranks` gets the number of equal digits that were counted before it.
///
/// `loosely` counts with atomics, at under half the cost. The hardware does not promise the order
/// of equal digits within a round, so a caller that needs stable ranks must check them.
template <int Bits, int Items, class DigitOf, class Count>
__device__ __forceinline__ void count_digits(unsigned* counters, DigitOf digit_of,
                                             int (&ranks)[Items], int rounds, Count valid,
                                             bool loosely) {
  if (loosely) {
    return for_each_round<Items>(rounds, [&](int i) {
      if (i < valid) ranks[i] = next_rank(counters + digit_of(i));
      this_warp::synchronize();  // One round is counted before the next.
    });
  }
  for_each_round<Items>(rounds, [&](int i) {
    const unsigned digit = digit_of(i);
    unsigned peers =
        std::is_same_v<Count, known_count<Items>> ? all_lanes : this_warp::ballot(i < valid);
    peers &= this_warp::lanes_matching<Bits>(digit);
    ranks[i] = counters[digit] + __popc(peers & lower_lanes());
    this_warp::synchronize();  // All have read before the last of each digit writes,
    if (peers >> (threadIdx.x % warp_width) == 1) counters[digit] = ranks[i] + 1;
    this_warp::synchronize();  // and it has written before the next round reads.
  });
}

/// For up to 32 digits. After one barrier, lane d of every warp finds where its digit d starts.
template <int Threads, int Items, int Bits>
class lane_rank {
  static constexpr unsigned digit_count = 1U << Bits;
  static constexpr unsigned warps = Threads / warp_width;
  /// With few digits, several lanes serve each digit, and share the work of adding up the warps'
  /// counts.
  static constexpr unsigned copies = warp_width / digit_count;
  static constexpr unsigned share = divide_up(warps, copies);

 public:
  static constexpr arrangement order = arrangement::warp_striped;

  struct storage {
    unsigned counts[share * warp_width];
  };

  __device__ explicit lane_rank(storage& memory) : memory_(memory) {}

  __device__ void rank(const unsigned (&digits)[Items], int (&ranks)[Items]) {
    const unsigned lane = threadIdx.x % warp_width;
    const unsigned warp = threadIdx.x / warp_width;
    unsigned* counters = memory_.counts + (warp * digit_count);
    if (lane < digit_count) counters[lane] = 0;
    this_warp::synchronize();  // The counters are zero.
    count_digits<Bits>(
        counters, [&](int i) { return digits[i]; }, ranks, Items, known_count<Items>{},
        /*loosely=*/false);
    __syncthreads();  // Every warp's counts are stored.

    unsigned sums = 0;  // Low half: the count of all warps. High half: of the earlier warps.
#pragma unroll
    for (unsigned i = 0; i < share; ++i) {
      const unsigned other = (i * copies) + (lane / digit_count);
      if (warps % copies == 0 || other < warps)
        sums += memory_.counts[(i * warp_width) + lane] * (other < warp ? 0x10001 : 1);
    }
#pragma unroll
    for (unsigned mask = digit_count; mask < warp_width; mask *= 2) sums += shuffle_xor(sums, mask);
    start_ = (running_sum<digit_count>(sums) - sums) & 0xffff;
    const unsigned first = start_ + (sums >> 16);
#pragma unroll
    for (int i = 0; i < Items; ++i) ranks[i] += shuffle(first, digits[i]);
  }

  /// After `rank`, the rank at which a digit starts. The whole warp must call it.
  __device__ int start_of(unsigned digit) const { return shuffle(start_, digit); }

 private:
  storage& memory_;
  unsigned start_ = 0;
};

/// For more than 32 digits: each warp has a counter for each digit in shared memory.
template <int Threads, int Items, int Bits>
class counter_rank {
  static constexpr int digit_count = 1 << Bits;
  static constexpr int warps = Threads / warp_width;
  static constexpr int digits_per_thread = 1 << log2_up(divide_up(digit_count, Threads));
  using counter_run = aligned_run<unsigned, digits_per_thread>;

 public:
  static constexpr arrangement order = arrangement::warp_striped;

  struct storage {
    alignas(alignof(counter_run) > vector_bytes
                ? alignof(counter_run)
                : vector_bytes) unsigned counters[warps][digit_count];
    count_scan_storage<Threads> scan;
  };

  __device__ explicit counter_rank(storage& memory)
      : memory_(memory), counters_(memory.counters[threadIdx.x / warp_width]) {}

  __device__ void rank(const unsigned (&digits)[Items], int (&ranks)[Items]) {
    const auto digit_of = [&](int i) { return digits[i]; };
    count(digit_of, ranks, Items, known_count<Items>{}, /*loosely=*/false);
#pragma unroll
    for (int i = 0; i < Items; ++i) ranks[i] += first_rank(digits[i]);
  }

  /// After `rank` or `count`, the rank at which a digit starts.
  __device__ int start_of(unsigned digit) const { return memory_.counters[0][digit]; }

  /// The first step of `rank`, on this thread's first `valid` items. It gives ranks among this
  /// warp's items of the same digit, to which the caller must add `first_rank`. See `count_digits`
  /// for `loosely`.
  template <class DigitOf, class Count>
  __device__ __forceinline__ void count(DigitOf digit_of, int (&ranks)[Items], int rounds,
                                        Count valid, bool loosely) {
#pragma unroll
    for (int i = 0; i < digit_count / warp_width; ++i)
      counters_[(i * warp_width) + (threadIdx.x % warp_width)] = 0;
    this_warp::synchronize();  // The counters are zero.
    count_digits<Bits>(counters_, digit_of, ranks, rounds, valid, loosely);
    __syncthreads();  // Every warp has counted.
    scan_counters();
    __syncthreads();  // Every counter holds its first rank.
  }

  __device__ int first_rank(unsigned digit) const { return counters_[digit]; }

 private:
  __device__ void scan_counters() {
    const bool has_digits = threadIdx.x < digit_count / digits_per_thread;
    const auto run_of = [&](int warp) -> counter_run& {
      return reinterpret_cast<counter_run*>(memory_.counters[warp])[threadIdx.x];
    };
    counter_run totals{};
    unsigned sum = 0;
    if (has_digits) {
#pragma unroll
      for (int warp = 0; warp < warps; ++warp) {
        const counter_run counts = run_of(warp);
#pragma unroll
        for (int i = 0; i < digits_per_thread; ++i) totals.items[i] += counts.items[i];
      }
#pragma unroll
      for (const unsigned total : totals.items) sum += total;
    }
    unsigned running = scan_counts(sum, memory_.scan).earlier;
    if (!has_digits) return;
    counter_run next;
#pragma unroll
    for (int i = 0; i < digits_per_thread; running += totals.items[i++]) next.items[i] = running;
#pragma unroll
    for (int warp = 0; warp < warps; ++warp) {
      const counter_run counts = run_of(warp);
      run_of(warp) = next;
#pragma unroll
      for (int i = 0; i < digits_per_thread; ++i) next.items[i] += counts.items[i];
    }
  }

  storage& memory_;
  unsigned* counters_;
};

}  // namespace warpwright::detail::sort

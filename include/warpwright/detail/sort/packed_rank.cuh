#pragma once

#include <warpwright/cuda/block/tile.cuh>
#include <warpwright/detail/core/standard.hpp>
#include <warpwright/detail/sort/count_scan.cuh>

namespace warpwright::detail::sort {

/// Ranks blocked digits. Each thread counts its own digits in 16-bit counters, two to a word: one
/// for a digit in the lower half of the range, and one for a digit in the upper half. One scan of
/// the words, in order of digit and then thread, scans both halves. The upper counters are then
/// offset by the total of the lower counters. `Memoize` keeps a thread's stretch of that scan in
/// registers; otherwise the stretch is read twice.
template <int Threads, int Items, int Bits, bool Memoize>
class packed_rank {
  static constexpr unsigned rows = 1U << (Bits - 1);
  /// A stretch is `planes` vectors, each in a plane where threads' vectors lie side by side. Planes
  /// start in different banks, so that counting has no conflicts either.
  static constexpr unsigned vector_words = smaller(rows, 4U);
  static constexpr unsigned planes = rows / vector_words;
  static constexpr unsigned plane_words = (vector_words * Threads) + larger(32 / planes % 32, 4U);
  using vector = aligned_run<std::uint32_t, vector_words>;
  /// A thread counts in the halves of words that it has just cleared whole.
  using half_word __attribute__((may_alias)) = std::uint16_t;

 public:
  static constexpr arrangement order = arrangement::blocked;

  struct storage {
    alignas(vector_bytes) std::uint32_t words[planes * plane_words];
    count_scan_storage<Threads> scan;
  };

  __device__ explicit packed_rank(storage& memory) : memory_(memory) {}

  __device__ void rank(const unsigned (&digits)[Items], int (&ranks)[Items]) {
#pragma unroll
    for (unsigned row = 0; row < rows; ++row) word(row, threadIdx.x) = 0;
    half_word* counters[Items];
#pragma unroll
    for (int i = 0; i < Items; ++i) {
      counters[i] = counter(digits[i], threadIdx.x);
      ranks[i] = i == 0 ? 0 : *counters[i];
      *counters[i] = ranks[i] + 1;
    }
    __syncthreads();  // Every thread has counted.
    scan_counters();
    __syncthreads();  // Every counter holds its first rank.
#pragma unroll
    for (int i = 0; i < Items; ++i) ranks[i] += *counters[i];
  }

  /// After `rank`, the rank at which a digit starts.
  __device__ int start_of(unsigned digit) const { return *counter(digit, 0); }

 private:
  __device__ static unsigned place_of(unsigned index) {
    return (index % rows / vector_words * plane_words) + (index / rows * vector_words) +
           (index % vector_words);
  }

  __device__ std::uint32_t& word(unsigned row, unsigned thread) const {
    if (Threads % rows == 0) return memory_.words[place_of(thread) + (row * (Threads / planes))];
    return memory_.words[place_of((row * Threads) + thread)];
  }

  __device__ half_word* counter(unsigned digit, unsigned thread) const {
    return reinterpret_cast<half_word*>(&word(digit % rows, thread)) + (digit / rows);
  }

  __device__ vector& stretch(unsigned plane) const {
    return reinterpret_cast<vector*>(memory_.words + (plane * plane_words))[threadIdx.x];
  }

  __device__ void scan_counters() {
    vector kept[Memoize ? planes : 1];
    unsigned sum = 0;
#pragma unroll
    for (unsigned plane = 0; plane < planes; ++plane) {
      const vector counts = kept[Memoize ? plane : 0] = stretch(plane);
#pragma unroll
      for (const unsigned count : counts.items) sum += count;
    }
    const block_counts before = scan_counts(sum, memory_.scan);
    unsigned running = before.earlier + (before.total << 16);
#pragma unroll
    for (unsigned plane = 0; plane < planes; ++plane) {
      vector counts = Memoize ? kept[Memoize ? plane : 0] : stretch(plane);
#pragma unroll
      for (unsigned& count : counts.items) {
        const unsigned next = running + count;
        count = running;
        running = next;
      }
      stretch(plane) = counts;
    }
  }

  storage& memory_;
};

}  // namespace warpwright::detail::sort

#pragma once

#include <warpwright/cuda/key_codec.cuh>
#include <warpwright/detail/core/standard.hpp>
#include <warpwright/detail/sort/match_rank.cuh>
#include <warpwright/detail/sort/packed_rank.cuh>
#include <warpwright/rank_algorithm.hpp>

namespace warpwright {

/// Each key's stable place in its tile, by one digit of `Bits`. The block has `Threads` threads
/// along x, and all must call. Put a `__syncthreads()` between two uses of one storage.
template <int Threads, int Items, int Bits, rank_algorithm Algorithm = rank_algorithm::automatic,
          bool Descending = false>
class block_rank {
  static_assert(Bits >= 1 && Bits <= 8, "a digit has 1 to 8 bits");
  static_assert(Threads > 0 && Threads % warp_width == 0 && Threads <= 1024,
                "a block has a multiple of 32 threads, up to 1024");
  static_assert(Items >= 1 && Threads * Items < 65536,
                "a tile has 1 to 65,535 keys, as its counters have 16 bits");

 public:
  static constexpr rank_algorithm algorithm =
      Algorithm == rank_algorithm::automatic ? fastest_rank(Threads, Items, Bits) : Algorithm;

 private:
  using method = std::conditional_t<
      algorithm != rank_algorithm::match,
      detail::sort::packed_rank<Threads, Items, Bits, algorithm == rank_algorithm::memoize>,
      std::conditional_t<(Bits <= 5),
                         detail::sort::lane_rank<Threads, Items, detail::smaller(Bits, 5)>,
                         detail::sort::counter_rank<Threads, Items, Bits>>>;

 public:
  using storage = typename method::storage;
  static_assert(sizeof(storage) <= 48 * 1024,
                "the counters do not fit in 48 KiB of shared memory: use fewer bits or threads, or "
                "rank_algorithm::match");

  /// The arrangement in which equal digits keep their order.
  static constexpr arrangement order = method::order;
  static constexpr int digit_count = 1 << Bits;
  static constexpr int digits_per_thread = detail::divide_up(digit_count, Threads);

  /// Ranks by the `bits` bits, at most `Bits`, that start at `first_bit` of each key's
  /// `key_codec::rank_code`.
  template <number Key>
  __device__ static void rank(const Key (&keys)[Items], int first_bit, int (&ranks)[Items],
                              storage& memory, int bits = Bits) {
    ranked(keys, first_bit, bits, ranks, memory);
  }

  /// Also gives, for each digit, the number of keys that rank before the keys with that digit.
  /// `counts[i]` of thread t is for the digit `t * digits_per_thread + i`, whether the order is
  /// ascending or descending. Entries past the last digit get the tile's size.
  template <number Key>
  __device__ static void rank(const Key (&keys)[Items], int first_bit, int (&ranks)[Items],
                              storage& memory, int (&counts)[digits_per_thread], int bits = Bits) {
    const method done = ranked(keys, first_bit, bits, ranks, memory);
#pragma unroll
    for (int i = 0; i < digits_per_thread; ++i) {
      const unsigned digit = (threadIdx.x * digits_per_thread) + i;
      const int start = done.start_of(directed(digit % digit_count));
      counts[i] = digit < digit_count ? start : Threads * Items;
    }
  }

 private:
  __device__ static unsigned directed(unsigned digit) {
    return Descending ? digit ^ (digit_count - 1) : digit;
  }

  template <class Key>
  __device__ static method ranked(const Key (&keys)[Items], int first_bit, int bits,
                                  int (&ranks)[Items], storage& memory) {
    unsigned digits[Items];
#pragma unroll
    for (int i = 0; i < Items; ++i)
      digits[i] = directed(key_codec<Key>::digit(keys[i], first_bit, bits));
    method ranking(memory);
    ranking.rank(digits, ranks);
    return ranking;
  }
};

}  // namespace warpwright

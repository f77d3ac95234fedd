#pragma once

#include <warpwright/cuda/block/rank.cuh>
#include <warpwright/detail/core/standard.hpp>

namespace warpwright {

/// A stable radix sort of a blocked tile, in the order of `sort_pairs`. `Value` is `void` for bare
/// keys. The block has `Threads` threads along x, and all must call. Put a `__syncthreads()`
/// between two uses of one storage.
template <number Key, int Threads, int Items, class Value = void, bool Descending = false,
          int Bits = 4>
class block_sort {
  using ranker = block_rank<Threads, Items, Bits, rank_algorithm::automatic, Descending>;
  using value = std::conditional_t<std::is_void_v<Value>, std::byte, Value>;

 public:
  union storage {
    typename ranker::storage ranks;
    exchange_storage<Key, Threads, Items> keys;
    exchange_storage<value, Threads, Items> values;
  };

  /// Sorts by the bits from `begin_bit` up to `end_bit` of `key_codec::rank_code`. The result is in
  /// the blocked arrangement.
  __device__ static void sort(Key (&keys)[Items], storage& memory, int begin_bit = 0,
                              int end_bit = key_codec<Key>::bits) {
    run(keys, memory, begin_bit, end_bit);
  }

  __device__ static void sort(Key (&keys)[Items], value (&values)[Items], storage& memory,
                              int begin_bit = 0, int end_bit = key_codec<Key>::bits)
    requires(!std::is_void_v<Value>)
  {
    run(keys, memory, begin_bit, end_bit, values);
  }

 private:
  /// The last move leaves the tile blocked, and the others as the ranker takes it.
  template <class T>
  __device__ static void move(T (&items)[Items], const int (&ranks)[Items],
                              exchange_storage<T, Threads, Items>& through, bool last) {
    __syncthreads();  // The storage is free.
    last ? block_scatter<arrangement::blocked>(items, ranks, through)
         : block_scatter<ranker::order>(items, ranks, through);
  }

  /// `values` is one array or none.
  template <class... Values>
  __device__ static void run(Key (&keys)[Items], storage& memory, int begin_bit, int end_bit,
                             Values&... values) {
    int ranks[Items];
    const auto move_all = [&](bool last) {
      move(keys, ranks, memory.keys, last);
      (move(values, ranks, memory.values, last), ...);
    };
    if (ranker::order != arrangement::blocked && begin_bit < end_bit) {
#pragma unroll
      for (int i = 0; i < Items; ++i)
        ranks[i] = tile_index<arrangement::blocked, Threads, Items>(i);
      move_all(false);
    }
    for (int bit = begin_bit; bit < end_bit; bit += Bits) {
      __syncthreads();  // The storage is free.
      ranker::rank(keys, bit, ranks, memory.ranks, detail::smaller(Bits, end_bit - bit));
      move_all(bit + Bits >= end_bit);
    }
  }
};

}  // namespace warpwright

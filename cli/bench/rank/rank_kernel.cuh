#pragma once

#include <utility>

#include <warpwright/cuda/block/tile.cuh>
#include <warpwright/cuda/key_codec.cuh>
#include <warpwright/detail/core/runtime.cuh>

#include "cli/bench/rank/rank_case.hpp"

namespace warpwright::cli {

/// `Ranker` has a `storage`, and `rank(codes, first_bit, ranks, storage)`.
template <class Ranker, class Key, int Threads, int Items, arrangement Order>
__global__ void __launch_bounds__(Threads) rank_kernel(const Key* keys, std::uint32_t* checksums) {
  __shared__ typename Ranker::storage storage;
  Key own[Items];
  block_load<Order, Threads>(keys + (std::size_t{blockIdx.x} * Threads * Items), own);
  typename key_codec<Key>::code codes[Items];
#pragma unroll
  for (int i = 0; i < Items; ++i) codes[i] = key_codec<Key>::encode(own[i]);

  std::uint32_t checksum = 0;
#pragma unroll 1
  for (int bit = 0; bit < key_codec<Key>::bits; bit += rank_bits) {
    int ranks[Items];
    Ranker::rank(codes, bit, ranks, storage);
#pragma unroll
    for (const int rank : ranks) checksum = (checksum * rank_multiplier) + rank;
    __syncthreads();  // The storage is free.
  }
  checksum = __reduce_add_sync(all_lanes, checksum * ((2 * threadIdx.x) + 1));
  if (threadIdx.x % warp_width == 0)
    checksums[((std::size_t{blockIdx.x} * Threads) + threadIdx.x) / warp_width] = checksum;
}

/// Launches the kernel for `call.shape`, with `Ranker<Threads, Items, Algorithm>`.
template <template <int, int, rank_algorithm> class Ranker>
class rank_launcher {
  static constexpr std::array algorithms{rank_algorithm::basic, rank_algorithm::memoize,
                                         rank_algorithm::match};
  static constexpr std::size_t shapes = rank_threads.size() * rank_items.size() * algorithms.size();

  template <class Key, std::size_t Index>
  static void launch_if_chosen(const rank_launch& call) {
    constexpr rank_algorithm algorithm = algorithms[Index % algorithms.size()];
    constexpr int items = rank_items[Index / algorithms.size() % rank_items.size()];
    constexpr int threads = rank_threads[Index / algorithms.size() / rank_items.size()];
    constexpr arrangement order =
        algorithm == rank_algorithm::match ? arrangement::warp_striped : arrangement::blocked;
    const rank_case& shape = call.shape;
    if (shape.type != dtype_of<Key> || shape.threads != threads || shape.items != items ||
        shape.algorithm != algorithm)
      return;
    detail::launch("bench",
                   rank_kernel<Ranker<threads, items, algorithm>, Key, threads, items, order>,
                   {.blocks = call.tiles, .threads = threads}, call.ctx.stream(),
                   static_cast<const Key*>(call.keys), call.checksums);
  }

  template <class Key, std::size_t... Indices>
  static void launch_any(const rank_launch& call, std::index_sequence<Indices...>) {
    (launch_if_chosen<Key, Indices>(call), ...);
  }

 public:
  static void launch(const rank_launch& call) {
    launch_any<std::int32_t>(call, std::make_index_sequence<shapes>{});
    launch_any<std::uint8_t>(call, std::make_index_sequence<shapes>{});
    launch_any<std::int64_t>(call, std::make_index_sequence<shapes>{});
  }
};

}  // namespace warpwright::cli

#pragma once

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/core/standard.hpp>
#include <warpwright/detail/ptx/warp.cuh>

// A tile is the items that a one-dimensional block holds in registers, `Items` in each thread.

namespace warpwright {

/// Which of a tile's items each thread holds.
enum class arrangement : std::uint8_t {
  blocked,       ///< A thread's items are neighbours.
  warp_striped,  ///< A warp's items are neighbours, and its lanes take them in turn.
  striped,       ///< All the block's threads take the items in turn.
};

/// The place in the tile of this thread's `item`.
template <arrangement Order, int Threads, int Items>
__device__ int tile_index(int item) {
  static_assert(Threads % warp_width == 0 && Threads <= 1024,
                "a block has a multiple of 32 threads, up to 1024");
  const unsigned thread = threadIdx.x;
  if (Order == arrangement::blocked) return static_cast<int>(thread * Items) + item;
  if (Order == arrangement::striped) return static_cast<int>(thread) + (item * Threads);
  return static_cast<int>((thread / warp_width * warp_width * Items) + (thread % warp_width)) +
         (item * warp_width);
}

namespace detail {

/// A thread's consecutive items, aligned so that they move with the widest loads and stores that
/// divide their total size.
template <class T, int Items>
struct alignas(larger(alignof(T), smaller<std::size_t>((sizeof(T) * Items) & -(sizeof(T) * Items),
                                                       vector_bytes))) aligned_run {
  T items[Items];
};

template <arrangement Order, int Threads, class T, int Items>
__device__ bool moves_as_runs(const T* tile, int count) {
  return Order == arrangement::blocked && count >= Threads * Items &&
         reinterpret_cast<std::uintptr_t>(tile) % alignof(aligned_run<T, Items>) == 0;
}

}  // namespace detail

/// Loads a tile. Items at index `count` and beyond are not read, and get `fill`.
template <arrangement Order, int Threads, class T, int Items>
__device__ void block_load(const T* tile, T (&items)[Items], int count = Threads * Items,
                           T fill = T{}) {
  if (detail::moves_as_runs<Order, Threads, T, Items>(tile, count)) {
    const auto run = reinterpret_cast<const detail::aligned_run<T, Items>*>(tile)[threadIdx.x];
#pragma unroll
    for (int i = 0; i < Items; ++i) items[i] = run.items[i];
    return;
  }
#pragma unroll
  for (int i = 0; i < Items; ++i) {
    const int index = tile_index<Order, Threads, Items>(i);
    // A choice between references would have clang keep `fill` in memory, so these are copies.
    items[i] = index < count ? T(tile[index]) : T(fill);
  }
}

/// Stores a tile. Memory at index `count` and beyond is left as it is.
template <arrangement Order, int Threads, class T, int Items>
__device__ void block_store(T* tile, const T (&items)[Items], int count = Threads * Items) {
  if (detail::moves_as_runs<Order, Threads, T, Items>(tile, count)) {
    detail::aligned_run<T, Items> run;
#pragma unroll
    for (int i = 0; i < Items; ++i) run.items[i] = items[i];
    reinterpret_cast<detail::aligned_run<T, Items>*>(tile)[threadIdx.x] = run;
    return;
  }
#pragma unroll
  for (int i = 0; i < Items; ++i) {
    const int index = tile_index<Order, Threads, Items>(i);
    if (index < count) tile[index] = items[i];
  }
}

/// Shared memory through which a block's threads exchange the items of a tile.
template <class T, int Threads, int Items>
struct exchange_storage {
  /// One item of padding after every 32 avoids bank conflicts in the blocked arrangement.
  __device__ T& operator[](unsigned index) {
    return reinterpret_cast<T*>(bytes)[index + (index / warp_width)];
  }

  alignas(T) std::byte bytes[sizeof(T) * Threads * Items / warp_width * (warp_width + 1)];
};

/// Moves each item to the place that `ranks` gives it, and leaves the tile arranged as `To`.
template <arrangement To, class T, int Threads, int Items>
__device__ void block_scatter(T (&items)[Items], const int (&ranks)[Items],
                              exchange_storage<T, Threads, Items>& storage) {
#pragma unroll
  for (int i = 0; i < Items; ++i) storage[ranks[i]] = items[i];
  __syncthreads();  // Every item is in its place.
#pragma unroll
  for (int i = 0; i < Items; ++i) items[i] = storage[tile_index<To, Threads, Items>(i)];
}

template <arrangement From, arrangement To, class T, int Threads, int Items>
__device__ void block_exchange(T (&items)[Items], exchange_storage<T, Threads, Items>& storage) {
  int places[Items];
#pragma unroll
  for (int i = 0; i < Items; ++i) places[i] = tile_index<From, Threads, Items>(i);
  block_scatter<To>(items, places, storage);
}

}  // namespace warpwright

#pragma once

#include <cstddef>
#include <cstdint>

#include <warpwright/detail/core/staging.cuh>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/sort/match_rank.cuh>

#include "core/item_bits.hpp"
#include "sort/cuda/plan.hpp"

// Loading keys, and moving keys and values whose size is known only at run time.

namespace warpwright::detail::sort::gpu {

/// Calls `visit(Unit{})` with the unsigned type of `bytes`, which is at most `Most`.
template <int Most = 8, class Visit>
__device__ __forceinline__ void with_unit(int bytes, Visit visit) {
  if constexpr (Most == 8) {
    if (bytes == 8) return visit(std::uint64_t{});
  }
  if (bytes == 4) return visit(std::uint32_t{});
  bytes == 2 ? visit(std::uint16_t{}) : visit(std::uint8_t{});
}

/// As `with_unit`, for the key types that a `Word` holds.
template <class Word, class Visit>
__device__ __forceinline__ void with_key(int bytes, Visit visit) {
  if constexpr (sizeof(Word) == 8) {
    visit(Word{});
  } else {
    with_unit<4>(bytes, visit);
  }
}

template <class Word, class Key>
__device__ Word to_word(Key key) {
  return static_cast<Word>(key) << (8 * (sizeof(Word) - sizeof(Key)));
}

template <class Key, class Word>
__device__ Key from_word(Word word) {
  return static_cast<Key>(word >> (8 * (sizeof(Word) - sizeof(Key))));
}

/// The code that a kernel sorts by. `Stable` kernels move the original keys, so equal keys may
/// share a code. The other kernels decode keys from their codes.
template <bool Stable, class Word>
__device__ Word code_of(const key_order<Word>& order, Word word) {
  return Stable ? order.rank_code(word) : order.encode(word);
}

/// The code of the key at `index`.
template <bool Stable, class Word>
__device__ Word load_code(const key_order<Word>& order, const void* keys, int key_bytes,
                          std::int64_t index) {
  return code_of<Stable>(order, static_cast<Word>(load_bits(keys, index, key_bytes))
                                    << order.spare_bits());
}

/// The bits that any lane has. The whole warp calls it.
template <class Word>
__device__ Word warp_or(Word bits) {
  return move_words(bits, [](unsigned part) { return __reduce_or_sync(all_lanes, part); });
}

template <class Word>
__device__ unsigned digit_at(Word code, int shift) {
  return static_cast<unsigned>(code >> shift) % digit_count;
}

/// Turns the keys that `for_each(visit)` visits into their codes.
template <bool Stable, class Word, class ForEach>
__device__ __forceinline__ void encode_keys(const key_order<Word>& order, Word* codes,
                                            ForEach for_each) {
  // An integer's code takes one instruction.
  const Word flip = order.encode(0);
  if (!order.merges_keys()) {
    for_each([&](int i) { codes[i] = (codes[i] ^ flip) & order.range(); });
  } else {
    for_each([&](int i) { codes[i] = code_of<Stable>(order, codes[i]); });
  }
}

/// Loads the codes of `valid` keys, `step` apart from `first` on. The other entries of `codes` mean
/// nothing.
template <bool Stable, class Word, int Items>
__device__ __forceinline__ void load_codes(const key_order<Word>& order, const void* keys,
                                           int key_bytes, std::int64_t first, int step, int rounds,
                                           int valid, Word (&codes)[Items]) {
  with_key<Word>(key_bytes, [&]<class Key>(Key) {
    const Key* own = static_cast<const Key*>(keys) + first;
    for_each_round<Items>(rounds,
                          [&](int i) { codes[i] = i < valid ? to_word<Word>(own[i * step]) : 0; });
  });
  encode_keys<Stable>(order, codes, [&](auto visit) { for_each_round<Items>(rounds, visit); });
}

/// The items of `count` that come to a thread which starts at `first` and goes on by `step`.
__device__ inline int items_from(int first, int step, int count) {
  return static_cast<int>(static_cast<unsigned>(larger(count - first + step - 1, 0)) / step);
}

/// Whether the digit of lane 0 or lane 16 is so common in the warp that atomics on its counter
/// would take longer than votes.
__device__ inline bool crowded(unsigned digit) {
  constexpr int crowd = 12;
  return __popc(__ballot_sync(all_lanes, digit == shuffle(digit, 0) ? 1 : 0)) >= crowd ||
         __popc(__ballot_sync(all_lanes, digit == shuffle(digit, warp_width / 2) ? 1 : 0)) >= crowd;
}

template <class Item>
struct placed_item {
  Item item;
  std::int64_t target;
};

/// The block writes the `placed_item` that `item_of(rank)` gives for each rank under `count`.
template <int Threads, class Item, class ItemOf>
__device__ __forceinline__ void write_ranks(Item* to, int count, ItemOf item_of) {
  constexpr int together = 8;  // So that their trips to shared memory overlap.
  auto rank = static_cast<int>(threadIdx.x);
#pragma unroll 1
  for (; rank + ((together - 1) * Threads) < count; rank += together * Threads) {
    placed_item<Item> items[together];
#pragma unroll
    for (int i = 0; i < together; ++i) items[i] = item_of(rank + (i * Threads));
#pragma unroll
    for (const placed_item<Item>& each : items) to[each.target] = each.item;
  }
#pragma unroll 1
  for (; rank < count; rank += Threads) {
    const auto [item, target] = item_of(rank);
    to[target] = item;
  }
}

/// Where the item of some rank lies in the stage, and where it goes in the column.
struct item_route {
  int source;
  std::int64_t target;
};

/// A block's way to reorder `count` items of a column, from `first` on, through `stage` in shared
/// memory.
template <int Threads>
struct column_mover {
  std::int64_t first;
  int count;
  std::byte* stage;
  /// Between the items that are loaded.
  int step = 1;

  /// The stage must be free.
  __device__ void start_load(const column_move& column, int part) const {
    const std::byte* from = static_cast<const std::byte*>(column.from) +
                            (first * column.item_bytes) + (part * column.unit);
    const int bytes = count * column.unit;
    if (column.unit == column.item_bytes && step == 1 &&
        (reinterpret_cast<std::uintptr_t>(from) | bytes) % vector_bytes == 0) {
      return stage_items<uint4, Threads>(stage, from, bytes / vector_bytes);
    }
    with_unit(column.unit, [&]<class Unit>(Unit) {
      stage_items<Unit, Threads>(stage, from, count, step * column.item_bytes);
    });
  }

  /// After this the items' places in memory may be written, as every item is in the stage.
  __device__ void finish_load() const { finish_staging<Threads>(); }

  /// `route(rank)` gives an `item_route`.
  template <class Route>
  __device__ __forceinline__ void store(const column_move& column, int part, Route route) const {
    with_unit(column.unit, [&]<class Unit>(Unit) {
      const unsigned parts = column.item_bytes / sizeof(Unit);
      write_ranks<Threads>(static_cast<Unit*>(column.to) + part, count, [&](int rank) {
        const auto [source, target] = route(rank);
        return placed_item<Unit>{reinterpret_cast<const Unit*>(stage)[source], target * parts};
      });
    });
  }

  /// Runs `start_load`, `finish_load` and `store`. The stage must be free. If `column.from` is
  /// null, each item is its own index, counted from `first_index`.
  template <class Route>
  __device__ __forceinline__ void move(const column_move& column, std::int64_t first_index,
                                       Route route) const {
    if (column.to == nullptr) return;
    if (column.from == nullptr) {
      const auto write_indices = [&]<class Index>(Index* to) {
        write_ranks<Threads>(to, count, [&](int rank) {
          const auto [source, target] = route(rank);
          return placed_item<Index>{static_cast<Index>(first_index + source), target};
        });
      };
      return column.item_bytes == 4 ? write_indices(static_cast<std::uint32_t*>(column.to))
                                    : write_indices(static_cast<std::uint64_t*>(column.to));
    }
    for (int part = 0; part * column.unit < column.item_bytes; ++part) {
      if (part > 0) __syncthreads();  // The last part has left the stage.
      start_load(column, part);
      finish_load();
      store(column, part, route);
    }
  }
};

}  // namespace warpwright::detail::sort::gpu

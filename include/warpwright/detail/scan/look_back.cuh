#pragma once

#include <cstddef>
#include <cstdint>

#include <warpwright/cuda/warp/reduce.cuh>
#include <warpwright/detail/core/block_storage.cuh>
#include <warpwright/detail/core/last_arrival.cuh>
#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/ptx/memory.cuh>

namespace warpwright::detail::scan {

/// A stretch of a scan: its state since its last head, and whether it has a head.
template <class State>
struct carried {
  State state;
  bool has_head;
};

template <class Combine>
struct across_heads {
  Combine combine;

  template <class State>
  __device__ carried<State> operator()(const carried<State>& a, const carried<State>& b) const {
    return {b.has_head ? b.state : combine(a.state, b.state), a.has_head || b.has_head};
  }
};

/// See `scan_table`.
inline std::int64_t prefetch_bytes(const context& ctx) {
  const std::int64_t l2_bytes = device_attribute(ctx.device(), cudaDevAttrL2CacheSize);
  return l2_bytes * tables_of(ctx).scan.prefetch_percent / 100 / line_bytes * line_bytes;
}

/// A warp prefetches `Count` items from index `first`, stopping at `end`.
template <class Item, int Count>
__device__ void prefetch_items_at(const void* items, std::int64_t first, std::int64_t end) {
  constexpr int line_items = line_bytes / sizeof(Item);
#pragma unroll
  for (int done = 0; done < Count; done += warp_width * line_items) {
    const int place = done + (lane_index() * line_items);
    if (place < Count && first + place < end)
      prefetch_to_l2(static_cast<const Item*>(items) + first + place);
  }
}

/// Gives each tile of a single-pass scan the total of the tiles before it, with a grouping that
/// follows from the tile's number alone and never from timing. It is decoupled look-back (Merrill
/// and Garland, "Single-pass parallel prefix scan with decoupled look-back", 2016) over a fixed
/// tree.
///
/// Tiles are the leaves of a tree of radix 32. A tile publishes its total, and the last tile under
/// a node publishes the node's. Each digit of a tile's number then says how many nodes of that
/// level come before it under the same parent. Nothing waits on a chain of tiles, only on the
/// tree's depth. As in any such scan, blocks must start in order of their index.
template <class State>
class look_back {
  static constexpr int radix_bits = 5;
  /// Each word holds 32 bits of a state and a tag that shows whether the word has been published.
  static constexpr int node_words = divide_up<int>(sizeof(State), 4);
  static constexpr unsigned long long published = 1ULL << 32;
  static constexpr unsigned long long with_head = 2ULL << 32;

 public:
  static constexpr int max_levels = 7;  // For 2^31 tiles.
  using shared_memory = block_storage<carried<State>, max_levels * warp_width>;

  explicit look_back(unsigned tiles) : tiles_(tiles) {
    for (; ((tiles - 1) >> (radix_bits * levels_)) > 0; ++levels_)
      nodes_ += tiles >> (radix_bits * levels_);
  }

  /// A small scan uses the stream's zeroed scratch and restores the zeros, so it needs no memset.
  scratch_request scratch() const { return {.zeroed_bytes = bytes(), .leaves_zeros = cleans_up()}; }
  void use(const scratch_lease& lease) { words_ = lease.zeroed<unsigned long long>(); }

  /// The whole block calls this, with the same `total` in every thread. `identity` has no head.
  template <class Combine>
  __device__ carried<State> before(unsigned tile, carried<State> total,
                                   const carried<State>& identity, Combine combine,
                                   shared_memory& parts) const {
    if (levels_ == 0) return identity;
    // Warp 0 climbs for as long as this tile is the last child; other warps take the levels above.
    const int own_levels = ((__ffs(static_cast<int>(~tile)) - 1) / radix_bits) + 1;
    const int helpers = block_warps() - 1;
    std::size_t level_start = 0;
    for (int level = 0; level < levels_; ++level) {
      const unsigned node = tile >> (radix_bits * level);
      const int siblings = static_cast<int>(node % warp_width);
      if (warp_index() == (level < own_levels || helpers == 0 ? 0 : 1 + (level % helpers))) {
        if (level == own_levels - 1 && lane_index() == 0) publish(level_start + node, total);
        carried<State> part = identity;
        if (lane_index() < siblings) part = wait_for(level_start + node - siblings + lane_index());
        __syncwarp();  // The lanes join up again.
        part = warp_reduce(part, combine);
        if (lane_index() == 0) parts[level] = part;
        total = combine(part, total);
      }
      level_start += tiles_ >> (radix_bits * level);
    }
    __syncthreads();  // Every level's part is stored, and this block has read its last node.

    carried<State> earlier = parts[0];
    for (int level = 1; level < levels_; ++level) earlier = combine(parts[level], earlier);
    return earlier;
  }

  /// The whole block calls this, some time after `before`. The last block to do so restores the
  /// zeros.
  __device__ void leave() const {
    if (levels_ == 0 || !cleans_up() || warp_index() > 0) return;
    auto* counter = reinterpret_cast<unsigned*>(words_ + (nodes_ * node_words));
    if (!warp_arrives_last(counter, tiles_)) return;
    for (unsigned i = lane_index(); i < nodes_ * node_words; i += warp_width)
      store_relaxed(words_ + i, 0);
  }

 private:
  WARPWRIGHT_HOST_DEVICE std::size_t bytes() const {
    return levels_ == 0 ? 0 : ((nodes_ * node_words) + 1) * sizeof(*words_);
  }
  WARPWRIGHT_HOST_DEVICE bool cleans_up() const { return bytes() <= stream_zero_bytes; }

  __device__ void publish(std::size_t node, const carried<State>& value) const {
    std::uint32_t pieces[node_words] = {};
    memcpy(pieces, &value.state, sizeof(State));
#pragma unroll
    for (int i = 0; i < node_words; ++i) {
      store_relaxed(words_ + (node * node_words) + i,
                    pieces[i] | published | (value.has_head ? with_head : 0));
    }
  }

  __device__ carried<State> wait_for(std::size_t node) const {
    std::uint32_t pieces[node_words];
    unsigned long long tags = 0;
    while (true) {
      tags = published | with_head;
#pragma unroll
      for (int i = 0; i < node_words; ++i) {
        const unsigned long long word = load_relaxed(words_ + (node * node_words) + i);
        pieces[i] = static_cast<std::uint32_t>(word);
        tags &= word;
      }
      if ((tags & published) != 0) break;
      __nanosleep(100);  // Short beside a trip to L2, and leaves the issue slots to others.
    }
    carried<State> value{{}, (tags & with_head) != 0};
    memcpy(static_cast<void*>(&value.state), pieces, sizeof(State));
    return value;
  }

  unsigned long long* words_ = nullptr;
  std::size_t nodes_ = 0;
  unsigned tiles_;
  int levels_ = 0;
};

}  // namespace warpwright::detail::scan

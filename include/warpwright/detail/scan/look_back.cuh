#pragma once

#include <cstdint>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/scan/tile_tree.cuh>

namespace warpwright::detail::scan {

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

/// The tree of a scan through one sequence. A warp reads the nodes of each level, one to a lane.
template <class State>
class look_back : public tile_tree<State> {
  static constexpr int radix_bits = 5;
  static constexpr int max_levels = 7;  // For 2^31 tiles.

 public:
  using shared_memory = block_storage<carried<State>, max_levels * warp_width>;

  explicit look_back(unsigned tiles) : tile_tree<State>(tiles, radix_bits, 1, tiles) {}

  /// The node of a tile that publishes one. The nodes of each level lie together, highest level
  /// first, so that a warp reads its siblings in a few requests.
  __device__ unsigned node_of(unsigned tile, int level) const {
    const int shift = radix_bits * level;
    const auto above = static_cast<unsigned>(this->nodes()) >> shift >> radix_bits;
    return above + (tile >> shift) - (tile >> shift >> radix_bits);
  }

  /// Makes `own` follow the tiles before this block's. The whole block calls this. Warp 0 calls
  /// `total()`. If the tile `publishes`, one thread shows the tile's node to `published`.
  template <class Total, class Combine, class Published>
  __device__ __forceinline__ void follow_tiles(carried<State>& own, bool has_head, bool publishes,
                                               Total total, const State& identity, Combine combine,
                                               shared_memory& parts, Published published) const {
    const int levels = this->levels();
    if (levels == 0) return;
    // Warp 0 climbs to the tile's own node; the other warps take the levels from there up. Nothing
    // before a head counts, so a tile that has one publishes at once.
    const int own_level = smaller(this->level_of(blockIdx.x), levels);
    const int climbed = has_head ? 0 : own_level;
    const int warp = block_warp();
    const int helpers = static_cast<int>(blockDim.x / warp_width) - 1;
    if (warp == 0) {
      carried<State> node = total();
#pragma unroll 1
      for (int level = 0; level < climbed; ++level)
        node.follow(read_level(level, identity, combine, parts), combine);
      if (publishes && lane_index() == 0) {
        this->publish(node_of(blockIdx.x, own_level), node);
        published(node.state);
      }
    }
    int count = levels;
    if (has_head && follows_head(parts)) {
      count = 1;
    } else {
      if (warp > 0 || helpers == 0) {
#pragma unroll 1
        for (int level = climbed + larger(warp - 1, 0); level < levels; level += larger(helpers, 1))
          read_level(level, identity, combine, parts);
      }
      __syncthreads();  // Every level's part is stored, and this block has read its last node.
    }
#pragma unroll 1
    for (int level = 0; level < count; ++level) own.follow(parts[level], combine);
  }

 private:
  /// Stores the node of the tile before as the first part, and returns whether it has a head. Among
  /// short segments it does, and then a tile waits for that neighbour alone. It is a barrier.
  __device__ __forceinline__ bool follows_head(shared_memory& parts) const {
    bool found = false;
    if (blockIdx.x > 0 && threadIdx.x + 1 == blockDim.x) {
      const unsigned before = blockIdx.x - 1;
      const carried<State> node = this->wait_for(node_of(before, this->level_of(before)));
      parts[0] = node;
      found = node.has_head;
    }
    return __syncthreads_or(static_cast<int>(found)) != 0;
  }

  /// Lane 0 gets the total of the earlier nodes of one level, and stores it in `parts`.
  template <class Combine>
  __device__ __forceinline__ carried<State> read_level(int level, const State& identity,
                                                       Combine combine,
                                                       shared_memory& parts) const {
    const int lane = lane_index();
    const int count = this->siblings(blockIdx.x, level);
    carried<State> part{identity, false};
    if (lane < count) part = this->wait_for(node_of(this->sibling(blockIdx.x, level, lane), level));
    const unsigned heads = __ballot_sync(all_lanes, static_cast<int>(part.has_head));
    part = {lane < last_head_among(heads) ? identity : part.state, heads != 0};
    constexpr int unrolled = sizeof(State) <= 8 ? radix_bits : 1;
#pragma unroll unrolled
    for (int distance = 1; distance < warp_width; distance *= 2) {
      if (distance >= count) break;
      part.state = combine(part.state, shuffle_down(part.state, distance));
    }
    if (lane == 0) parts[level] = part;
    return part;
  }
};

}  // namespace warpwright::detail::scan

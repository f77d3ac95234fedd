#pragma once

#include <cstddef>
#include <cstdint>

#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/scan/scan_rows.cuh>

namespace warpwright::detail::scan {

/// The low bits of a state that a node must keep. It gives back zeros for the others.
template <class State>
inline constexpr int kept_bits = 8 * sizeof(State);

/// The totals that the tiles of a single-pass scan publish for the tiles after them. It is
/// decoupled look-back (Merrill and Garland, "Single-pass parallel prefix scan with decoupled
/// look-back", 2016) over a Fenwick tree, so the grouping follows from a tile's number alone and
/// never from timing.
///
/// Each tile publishes one node, for the largest subtree that ends with that tile. Each digit of a
/// tile's number then says how many nodes of that level come before it. Nothing waits on a chain of
/// tiles, only on the tree's depth. As in any such scan, blocks must start in order of their index.
template <class State>
class tile_tree {
  /// Each word holds 56 bits of a state, and tags.
  static constexpr int word_bits = 56;
  static constexpr int node_words = divide_up(kept_bits<State>, word_bits);
  static constexpr unsigned long long published = 1ULL << word_bits;
  static constexpr unsigned long long with_head = 2 * published;
  static constexpr unsigned long long marked = 4 * published;

 public:
  static constexpr int node_bytes = 8 * node_words;

  /// There is a tree for each of `columns`, and `blocks` blocks use them.
  tile_tree(unsigned tiles, int radix_bits, std::int64_t columns, unsigned blocks)
      : columns_(columns), tiles_(tiles), blocks_(blocks), radix_bits_(radix_bits) {
    for (unsigned rest = tiles - 1; rest > 0; rest >>= radix_bits_) ++levels_;
    // The last block clears a small tree sooner than a memset would.
    cleans_up_ = levels_ > 0 && bytes() <= stream_zero_bytes;
  }

  WARPWRIGHT_HOST_DEVICE std::size_t nodes() const { return (tiles_ - 1) * columns_; }
  /// A small scan uses the stream's zeroed scratch and restores the zeros, so it needs no memset.
  scratch_request scratch() const { return {.zeroed_bytes = bytes(), .leaves_zeros = cleans_up_}; }
  void use(const scratch_lease& lease) { words_ = lease.zeroed<unsigned long long>(); }

  __device__ int levels() const { return levels_; }
  __device__ std::size_t node(unsigned tile, std::int64_t column) const {
    return (tile * columns_) + column;
  }

  /// The level of a tile's node. That node covers the tile and its earlier nodes of lower levels.
  __device__ int level_of(unsigned tile) const {
    int level = 0;
    for (; (tile & last_digit()) == last_digit(); tile >>= radix_bits_) ++level;
    return level;
  }

  /// The number of a tile's earlier nodes of one level, and the tile that publishes each.
  __device__ int siblings(unsigned tile, int level) const {
    return static_cast<int>((tile >> (radix_bits_ * level)) & last_digit());
  }
  __device__ unsigned sibling(unsigned tile, int level, int index) const {
    return ((((tile >> (radix_bits_ * level)) & ~last_digit()) + index + 1)
            << (radix_bits_ * level)) -
           1;
  }

  /// The same for all levels in `[low, high)`, in the order of the items.
  __device__ int count_earlier(unsigned tile, int low, int high) const {
    int count = 0;
#pragma unroll 1
    for (int level = low; level < high; ++level) count += siblings(tile, level);
    return count;
  }
  __device__ unsigned earlier(unsigned tile, int high, int index) const {
    int level = high - 1;
#pragma unroll 1
    for (; index >= siblings(tile, level); --level) index -= siblings(tile, level);
    return sibling(tile, level, index);
  }

  /// Only a tile that another follows may publish.
  __device__ void publish(std::size_t node, const carried<State>& value) const {
    unsigned long long* const words = words_ + (node * node_words);
    unsigned long long pieces[node_words + 1] = {};
    memcpy(pieces, &value.state, sizeof(State));
#pragma unroll
    for (int i = 0; i < node_words; ++i) {
      const int first = i * word_bits / 64;
      const auto both = (uint128{pieces[first + 1]} << 64) | pieces[first];
      const auto word = static_cast<unsigned long long>(both >> (i * word_bits % 64));
      store_relaxed(words + i,
                    (word & (published - 1)) | published | (value.has_head ? with_head : 0));
    }
  }

  __device__ carried<State> wait_for(std::size_t node) const {
    unsigned long long words[node_words];
    wait_for_tag(node, published, words);
    unsigned long long pieces[node_words + 1] = {};
#pragma unroll
    for (int i = 0; i < node_words; ++i) {
      const uint128 both = uint128{words[i] & (published - 1)} << (i * word_bits % 64);
      pieces[i * word_bits / 64] |= static_cast<unsigned long long>(both);
      pieces[(i * word_bits / 64) + 1] |= static_cast<unsigned long long>(both >> 64);
    }
    carried<State> value{{}, (words[0] & with_head) != 0};
    memcpy(static_cast<void*>(&value.state), pieces, sizeof(State));
    return value;
  }

  /// Marks a published node. Whoever waits for the mark then sees what this thread has written.
  __device__ void mark(std::size_t node) const {
    __threadfence();
    atomicOr(words_ + (node * node_words), marked);
    if (cleans_up_) __threadfence();  // See `arrive`.
  }
  __device__ void wait_for_mark(std::size_t node) const {
    unsigned long long first[1];
    wait_for_tag(node, marked, first);
    __threadfence();
  }

  /// Every block calls this once, after a barrier that follows its last use of the tree, and passes
  /// the result to `leave`. A node has been read before the next tile arrives, and a mark has
  /// landed before its own tile does. So this needs no fence, and its trip to L2 can overlap other
  /// work.
  __device__ unsigned arrive() const {
    if (!cleans_up_ || threadIdx.x > 0) return 0;
    return atomicInc(reinterpret_cast<unsigned*>(words_ + (nodes() * node_words)), blocks_ - 1);
  }

  /// The last block to arrive restores the zeros.
  __device__ void leave(unsigned arrival) const {
    if (!cleans_up_ || threadIdx.x >= warp_width || shuffle(arrival, 0) + 1 < blocks_) return;
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < nodes() * node_words; i += warp_width)
      store_relaxed(words_ + i, 0);
  }

 private:
  __device__ unsigned last_digit() const { return (1U << radix_bits_) - 1; }
  std::size_t bytes() const {
    return levels_ == 0 ? 0 : ((nodes() * node_words) + 1) * sizeof(*words_);
  }

  /// Loads a node's first words until they all have the tag.
  template <int Count>
  __device__ void wait_for_tag(std::size_t node, unsigned long long tag,
                               unsigned long long (&words)[Count]) const {
    const unsigned long long* const first = words_ + (node * node_words);
    while (true) {
      unsigned long long tags = tag;
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        const unsigned long long* from = first + i;
        if constexpr (Count % 2 != 0) {
          words[i] = load_relaxed(from);
        } else if (i % 2 == 0) {
          load_relaxed_pair(from, words[i], words[i + 1]);
        }
        tags &= words[i];
      }
      if (tags != 0) return;
      __nanosleep(100);  // Short beside a trip to L2, and leaves the issue slots to others.
    }
  }

  unsigned long long* words_ = nullptr;
  std::int64_t columns_;
  unsigned tiles_;
  unsigned blocks_;
  int radix_bits_;
  int levels_ = 0;
  bool cleans_up_;
};

}  // namespace warpwright::detail::scan

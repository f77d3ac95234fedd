#pragma once

#include <cstdint>

#include "select/cuda/block_select.cuh"
#include "select/cuda/lines.cuh"

// The top k of short slices. A team of lanes takes a slice. Each lane sorts its own items, and the
// best of the lanes' first items is then taken out k times.

namespace warpwright::detail::select::gpu {

/// A warp holds a slice of up to this many items in its registers, and an index fits in a byte.
inline constexpr int short_length = 256;
inline constexpr int short_threads = 256;
inline constexpr int lane_items = short_length / warp_width;
/// The lanes that take a row, if they can hold it.
inline constexpr int small_team = 8;

/// `members` threads, of which this is number `member`, pad a slice's results from rank `found` on.
__device__ inline void pad_results(const topk_outputs& outputs, std::int64_t first,
                                   std::int64_t found, int member, int members) {
  for (std::int64_t rank = found + member; rank < outputs.k; rank += members)
    outputs.store(first, rank, 0, -1);
}

/// An item's code and then its index, as one integer.
template <class Key, int Lanes>
class sorted_keys {
  static constexpr int items = lane_items;

 public:
  /// `key_of(i)` gives the key of this lane's item `i`.
  template <class KeyOf>
  __device__ __forceinline__ explicit sorted_keys(KeyOf key_of) {
#pragma unroll
    for (int i = 0; i < items; ++i) keys_[i] = key_of(i);
    // Batcher's odd-even merge sort.
#pragma unroll
    for (int run = 1; run < items; run *= 2) {
#pragma unroll
      for (int gap = run; gap > 0; gap /= 2) {
#pragma unroll
        for (int i = 0; i + gap < items; ++i) {
          if (i / (2 * run) != (i + gap) / (2 * run) || ((i / gap) % 2 == 0) != (gap == run))
            continue;
          const Key low = smaller(keys_[i], keys_[i + gap]);
          keys_[i + gap] = larger(keys_[i], keys_[i + gap]);
          keys_[i] = low;
        }
      }
    }
  }

  /// Takes out the team's least `count` keys, `Lanes` at most, and gives each to the lane of its
  /// rank.
  __device__ __forceinline__ Key take(int count) {
    Key own = ~Key{0};
#pragma unroll 1
    for (int turn = 0; turn < count; ++turn) {
      Key best = Lanes == warp_width ? warp_least(keys_[0]) : keys_[0];
#pragma unroll
      for (int mask = 1; mask < Lanes % warp_width; mask *= 2)
        best = smaller(best, shuffle_xor(best, mask));
      own = turn == threadIdx.x % Lanes ? best : own;
      const bool had_it = best == keys_[0];
#pragma unroll
      for (int i = 0; i + 1 < items; ++i) keys_[i] = had_it ? keys_[i + 1] : keys_[i];
      keys_[items - 1] = had_it ? ~Key{0} : keys_[items - 1];
    }
    return own;
  }

 private:
  Key keys_[items];
};

/// Whether the lowest `CutBits` of the codes, which the keys lack, could change no team's results.
/// Each lane has the key of its rank.
template <int CutBits, int Lanes, class Word>
__device__ __forceinline__ bool are_decided(const Word (&codes)[lane_items], unsigned key,
                                            bool is_result) {
  const bool ties_next = (key ^ shuffle_down(key, 1)) < lane_items * Lanes;
  if (__any_sync(all_lanes, static_cast<int>(is_result && ties_next)) == 0) return true;
  Word varying = 0;
  const Word common = shuffle(codes[0], lane_index() & -Lanes);
#pragma unroll
  for (const Word code : codes) varying |= code ^ common;
  return __any_sync(all_lanes, static_cast<int>((varying & ((Word{1} << CutBits) - 1)) != 0)) == 0;
}

/// Teams of fewer lanes than a warp's need rows of one length.
template <class Bits, int Lanes>
__global__ void __launch_bounds__(short_threads, Lanes == warp_width && sizeof(Bits) < 8 ? 6 : 1)
    short_topk_kernel(const __grid_constant__ line_list lines,
                      const __grid_constant__ topk_outputs outputs, const item_order<Bits> order) {
  using word = word_of<Bits>;
  constexpr int index_bits = log2_up(lane_items * Lanes);
  constexpr unsigned index_mask = (1U << index_bits) - 1;
  // The bits of a code that do not fit in a word beside an index.
  constexpr int cut_bits = larger((8 * int{sizeof(Bits)}) + index_bits - 32, 0);
  wait_for_prior_grid();
  constexpr int teams = warp_width / Lanes;
  const auto lane = static_cast<int>(threadIdx.x % Lanes);
#pragma unroll 1
  for (std::int64_t lead = grid_warp() * teams; lead < lines.slices; lead += grid_warps() * teams) {
    // Teams past the end repeat the last slice.
    const std::int64_t slice =
        teams == 1 ? lead : smaller(lead + (lane_index() / Lanes), lines.slices - 1);
    const line_part part = lines.slice(slice);
    if (part.length() > lane_items * Lanes) continue;
    const auto length = static_cast<int>(part.length());
    const std::int64_t first = outputs.first_place(slice);
    const auto found = static_cast<int>(smaller<std::int64_t>(outputs.k, length));
    if (found < outputs.k) pad_results(outputs, first, found, lane, Lanes);
    if (found == 0) continue;
    const Bits* items = lines.line<Bits>(part.line) + part.begin;
    const auto index_of = [&](int i) { return static_cast<unsigned>(lane + (i * Lanes)); };
    word codes[lane_items];
#pragma unroll
    for (int i = 0; i < lane_items; ++i)
      codes[i] = __ldg(items + smaller<unsigned>(index_of(i), length - 1));
#pragma unroll
    for (word& code : codes) code = order.rank_of(code);
    const auto keys_as = [&]<class Key>(Key, int dropped) {
      return sorted_keys<Key, Lanes>([&](int i) {
        return index_of(i) < length
                   ? (static_cast<Key>(codes[i] >> dropped) << index_bits) | index_of(i)
                   : ~Key{0};
      });
    };

    // One word is far quicker, and is right unless the bits that it lacks could change the order.
    if (found < Lanes) {
      const unsigned key = keys_as(0U, cut_bits).take(found + (cut_bits > 0 ? 1 : 0));
      if (cut_bits == 0 || are_decided<cut_bits, Lanes>(codes, key, lane < found)) {
        if (lane < found)
          outputs.store(first, lane, __ldg(items + (key & index_mask)), key & index_mask);
        continue;
      }
    }
    using whole_key =
        std::conditional_t<sizeof(Bits) == 8, uint128,
                           std::conditional_t<cut_bits == 0, unsigned, std::uint64_t>>;
    sorted_keys<whole_key, Lanes> keys = keys_as(whole_key{}, 0);
#pragma unroll 1
    for (int done = 0; done < found; done += Lanes) {
      const unsigned index =
          static_cast<unsigned>(keys.take(smaller(found - done, Lanes))) & index_mask;
      if (done + lane < found) outputs.store(first, done + lane, __ldg(items + index), index);
    }
  }
}

}  // namespace warpwright::detail::select::gpu

#pragma once

#include <cstdint>

#include <warpwright/cuda/warp/scan.cuh>
#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/core/float_format.hpp>

#include "core/ptx/cluster.cuh"

// Exact sums of weights, in bins. A sum is an integer of as many 32-bit words as the row's range of
// exponents needs, so no decision is ever in doubt. The blocks of a cluster each add their share of
// a row to a table of their own, and all then read every table and come to the same decision.

namespace warpwright::detail::select::gpu {

/// The blocks of a cluster are a row's team. Their number is a power of two.
inline constexpr int most_team_size = 8;

__device__ inline int team_member() {
  return static_cast<int>(blockIdx.x) & (cluster_blocks() - 1);
}

/// A table has up to 32 groups of 32 slots, and a pick among 32 is a warp's work. Each slot has
/// `words` words of its sum, and then a count. The whole team calls each member but `add`.
class mass_table {
 public:
  /// The bytes beside the slots.
  __host__ __device__ static constexpr int fixed_bytes(int words) {
    return ((words + 1) * 2 * warp_width * 8) + (2 * (words + 4) * 4) + 16;
  }

  /// The table takes `bytes` of dynamic shared memory, or less.
  __device__ mass_table(std::byte* memory, int bytes, int words) : words_(words) {
    const int fitting = smaller<int>((bytes - fixed_bytes(words)) / (4 * (words + 1)), blockDim.x);
    slot_bits_ = 31 - __clz(fitting);
    group_sums_ = reinterpret_cast<std::uint64_t*>(memory);
    prefixes_ = group_sums_ + ((words + 1) * warp_width);
    choice_ = reinterpret_cast<unsigned*>(prefixes_ + ((words + 1) * warp_width));
    target_ = choice_ + 4;
    product_ = target_ + words + 4;
    slots_ = product_ + words + 4;
  }

  __device__ int slot_bits() const { return slot_bits_; }

  /// The target becomes `value`. It takes effect at the next barrier.
  __device__ void aim_at(std::uint64_t value) const {
    for (int word = static_cast<int>(threadIdx.x); word < words_; word += blockDim.x)
      target_[word] = word < 2 ? static_cast<unsigned>(value >> (32 * word)) : 0;
  }

  __device__ void clear() const {
    for (int i = static_cast<int>(threadIdx.x); i < (words_ + 1) << slot_bits_; i += blockDim.x)
      slots_[i] = 0;
    __syncthreads();  // The table is empty.
  }

  /// Adds `significand * 2^place`. It may add a zero to the word after the sum's last.
  template <class Word>
  __device__ __forceinline__ void add(unsigned slot, Word significand, unsigned place) const {
    const unsigned step = 1U << slot_bits_;
    atomicAdd(slots_ + (words_ * step) + slot, 1);
    unsigned* word = slots_ + (place / 32 * step) + slot;
    const auto add_word = [&](unsigned term) {
      const unsigned old = atomicAdd(word, term);
      word += step;
      return old > ~term ? 1U : 0U;
    };
    const auto low = static_cast<unsigned>(significand);
    const auto high = static_cast<unsigned>(std::uint64_t{significand} >> 32);
    unsigned carry = add_word(low << (place % 32));
    if constexpr (sizeof(Word) == 8) {
      const unsigned middle = __funnelshift_l(low, high, place) + carry;
      carry = add_word(middle) + (middle < carry ? 1 : 0);
    }
    if (add_word(__funnelshift_l(sizeof(Word) == 8 ? high : low, 0, place) + carry) != 0)
        [[unlikely]]
      carry_on(word, step);
  }

  /// A share of the table's total, which is to become the target.
  struct share {
    /// Negative if the target stays as it is.
    double fraction = -1;
    /// Whether a sum passes the target by reaching the share, or only by exceeding it.
    bool reaches = false;
  };

  static constexpr unsigned none = ~0U;

  struct choice {
    /// `none` if the total does not exceed the target.
    unsigned slot;
    /// The items in it, modulo 2^32.
    unsigned items;
  };

  /// The first slot at which the running sum exceeds the target, which then loses the sum of the
  /// slots before. With `by_group`, it is the first such group.
  /// If a block is `alone`, its table has all the items.
  __device__ choice find(const share& wanted, bool by_group, bool alone = false) const {
    const auto sync_team = [&] { alone ? __syncthreads() : sync_cluster(); };
    __syncthreads();  // The items are in.
    const int groups = 1 << (slot_bits_ - 5);
    unsigned group = 0;
    bool is_short = false;
    for (int word = 0; word <= words_ && warp() < groups; ++word) {
      const unsigned own = slots_[(word << slot_bits_) + threadIdx.x];
      const std::uint64_t sum = __reduce_add_sync(all_lanes, own & 0xffff) +
                                (std::uint64_t{__reduce_add_sync(all_lanes, own >> 16)} << 16);
      if (lane_index() == 0) group_sums_[(word * warp_width) + warp()] = sum;
    }
    sync_team();  // Every table is complete, with its groups' sums.
#pragma unroll 1
    for (bool of_groups = true;; of_groups = false) {
      const bool is_last = by_group || !of_groups;
      for (int word = warp(); word <= words_; word += static_cast<int>(blockDim.x / warp_width)) {
        std::uint64_t sum = 0;
        if (of_groups && lane_index() < groups)
          sum = team_sum(alone, group_sums_ + (word * warp_width) + lane_index());
        if (!of_groups)
          sum =
              team_sum(alone, slots_ + (word << slot_bits_) + (group * warp_width) + lane_index());
        if (word < words_)
          sum = warp_inclusive_scan(sum, [](std::uint64_t a, std::uint64_t b) { return a + b; });
        prefixes_[(word * warp_width) + lane_index()] = sum;
      }
      // The running sums are stored. After the last, no block reads another's table.
      is_last ? sync_team() : __syncthreads();
      if (warp() == 0) pick(of_groups ? wanted : share{});
      __syncthreads();  // The choice is stored.
      is_short |= choice_[0] == none;
      group = (group * warp_width) + (is_short ? 0 : choice_[0]);
      if (is_last) return {is_short ? none : group, choice_[1]};
    }
  }

 private:
  __device__ static int warp() { return static_cast<int>(threadIdx.x / warp_width); }

  /// It is out of line, since a loop of atomics lets a warp's lanes drift apart for good.
  __device__ __noinline__ static void carry_on(unsigned* word, unsigned step) {
    while (atomicAdd(word, 1) == ~0U) word += step;
  }

  template <class T>
  __device__ static std::uint64_t team_sum(bool alone, const T* own) {
    if (alone || cluster_blocks() == 1) return *own;
    std::uint64_t sum = 0;
#pragma unroll
    for (int member = 0; member < most_team_size; ++member) {
      if (member < cluster_blocks()) sum += *in_block(member, own);
    }
    return sum;
  }

  __device__ void pick(const share& wanted) const {
    const int lane = lane_index();
    std::uint64_t* const own = prefixes_ + lane;
    std::uint64_t carry = 0;
    for (int word = 0; word < words_; ++word) {
      carry += own[word * warp_width];
      own[word * warp_width] = static_cast<unsigned>(carry);
      carry >>= 32;
    }
    if (wanted.fraction >= 0 && lane == warp_width - 1) take_share(wanted, own);
    __syncwarp();  // The target is stored.
    bool exceeds = false;
    for (int word = 0; word < words_; ++word) {
      const auto digit = static_cast<unsigned>(own[word * warp_width]);
      exceeds = digit != target_[word] ? digit > target_[word] : exceeds;
    }
    const int first =
        __ffs(static_cast<int>(__ballot_sync(all_lanes, static_cast<int>(exceeds)))) - 1;
    if (lane == larger(first, 0)) {
      choice_[0] = first;
      choice_[1] = static_cast<unsigned>(own[words_ * warp_width]);
    }
    __syncwarp();  // The target has been read.
    std::int64_t borrow = 0;
    for (int word = 0; lane == first - 1 && word < words_; ++word) {
      borrow += static_cast<std::int64_t>(target_[word] - own[word * warp_width]);
      target_[word] = static_cast<unsigned>(borrow);
      borrow >>= 32;
    }
  }

  /// The target is the share of `total` rounded down, or the greatest integer below it.
  __device__ void take_share(const share& wanted, const std::uint64_t* total) const {
    constexpr float_format format{11, 52};
    const std::uint64_t bits = bit_cast<std::uint64_t>(wanted.fraction) & ~format.sign_bit();
    const int shift = -format.exponent_of(bits);
    __extension__ __int128 carry = wanted.reaches ? -1 : 0;
    for (int word = 0; word < words_ + 2; ++word) {
      if (word < words_)
        carry +=
            uint128{format.significand_of(bits)} * static_cast<unsigned>(total[word * warp_width]);
      product_[word] = static_cast<unsigned>(carry);
      carry >>= 32;
    }
    const auto digit = [&](int word) { return word < words_ + 2 ? product_[word] : 0; };
    for (int word = 0; word < words_; ++word)
      target_[word] =
          __funnelshift_r(digit(word + (shift / 32)), digit(word + (shift / 32) + 1), shift);
  }

  int words_;
  int slot_bits_;
  /// Each is indexed by word first.
  std::uint64_t* group_sums_;
  std::uint64_t* prefixes_;
  unsigned* slots_;
  unsigned* choice_;
  unsigned* target_;
  unsigned* product_;
};

}  // namespace warpwright::detail::select::gpu

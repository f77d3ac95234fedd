#pragma once

#include <warpwright/detail/core/block_storage.cuh>
#include <warpwright/detail/core/standard.hpp>
#include <warpwright/detail/exact/partial_sum.cuh>
#include <warpwright/detail/exact/shared_layout.hpp>

namespace warpwright {

/// One thread's exact sum of floats: `float`, `double`, or either 16-bit float. No order of
/// additions and merges changes a result, which has the bits that `sum` gives for the same items.
///
/// Two f64 in registers hold the sum's leading bits. The bits that they cannot hold are spilled to
/// a superaccumulator, which ordinary data hardly touches.
template <detail::floating Item>
class exact_accumulator {
  using summary = detail::exact::partial_summary;

 public:
  /// The superaccumulator, which the thread declares as a local variable. It is an object of its
  /// own because a compiler keeps all of an object in memory if one array in it must be there.
  using spill_storage = detail::exact::spilled_sum<Item>;

  /// Shared memory for `merge_block`.
  struct storage {
    block_storage<summary> warps;
    unsigned long long digits[spill_storage::digits];
  };

  /// Equal to `sum_state_words`.
  static constexpr int state_words = detail::exact::shared_words(detail::exact::moments::sum);

  /// The sum of no items. `spill` must outlive the accumulator, and serve no other meanwhile.
  __device__ explicit exact_accumulator(spill_storage& spill) : sum_(spill) {}

  __device__ void clear() { sum_.clear(); }

  __device__ void add(Item item) { sum_.add(item); }

  /// Adds the items of another accumulator of this thread.
  __device__ void add(const exact_accumulator& other) { sum_.add(other.sum_); }

  /// The number of items.
  __device__ std::int64_t count() const { return sum_.summary().count; }

  /// Moves the items of all lanes to lane 0, and leaves the other lanes with none. The whole warp
  /// must call it.
  __device__ void merge_warp() { sum_.merge_warp(); }

  /// Moves the items of all threads to thread 0, and leaves the other threads with none. The block
  /// may have any shape whose thread count is a multiple of 32, and all of it must call. Put a
  /// `__syncthreads()` between two uses of one storage.
  __device__ void merge_block(storage& memory) {
    const int lane = lane_index();
    const int warp = detail::warp_index();
    merge_warp();
    if (lane == 0) memory.warps[warp] = sum_.summary();
    if (warp == 0) {
      for (int i = lane; i < spill_storage::digits; i += warp_width) memory.digits[i] = 0;
    }
    __syncthreads();  // Every warp's summary is stored, and the digits are zero.

    const bool has_other = lane > 0 && lane < detail::block_warps();
    const summary other = has_other ? memory.warps[lane] : summary{};
    if (detail::this_warp::ballot(other.has_spilled()) != 0) [[unlikely]] {
      if (lane == 0 && warp > 0) detail::exact::add_atomically(memory.digits, sum_.spilled());
      __syncthreads();  // The digits hold all that the other warps have spilled.
      if (lane == 0 && warp == 0) detail::exact::add_digits(sum_.spilled(), memory.digits);
    }
    if (warp > 0) return clear();
    sum_.add_summary(other);
    merge_warp();
  }

  /// The sum, correctly rounded to any float type. More items may be added afterwards.
  template <detail::floating Result = Item>
  __device__ Result round() {
    return detail::bit_cast<Result>(
        static_cast<detail::bits_of<Result>>(sum_.template rounded_bits<Result>()));
  }

  /// Writes the `state_words` words that `sum_state` gives for the same items. `Word` is a signed
  /// integer of 64 bits. More items may be added afterwards.
  template <class Word>
  __device__ void store(Word* state) {
    for_each_word<Word>([&](int index, std::int64_t word) { state[index] = word; });
  }

  /// Adds those words to a state with atomics, so any number of threads may add to one state at
  /// once. Each call counts as one of the 2^31 states that may be merged.
  template <class Word>
  __device__ void atomic_add_to(Word* state) {
    for_each_word<Word>([&](int index, std::int64_t word) {
      if (word != 0)
        atomicAdd(reinterpret_cast<unsigned long long*>(state + index),
                  static_cast<unsigned long long>(word));
    });
  }

 private:
  template <class Word, class Visit>
  __device__ void for_each_word(Visit visit) {
    static_assert(std::is_integral_v<Word> && std::is_signed_v<Word> && sizeof(Word) == 8,
                  "the words of a state are signed integers of 64 bits");
    const auto words = sum_.as_superaccumulator();
    WARPWRIGHT_NO_UNROLL
    for (int i = 0; i < state_words; ++i)
      visit(i, detail::exact::shared_word(i, words, words.shape(), count()));
  }

  detail::exact::partial_sum<Item> sum_;
};

}  // namespace warpwright

#pragma once

#include <warpwright/cuda/warp/reduce.cuh>
#include <warpwright/detail/core/standard.hpp>
#include <warpwright/detail/exact/bounded_sum.hpp>

// What `exact_accumulator` holds in each thread. This code is compiled with its user's flags, so it
// must give the same bits if those flush f32 subnormals to zero or fuse multiplies with additions.

#if (defined(__HIP__) || defined(__CUDA__)) && (defined(__FAST_MATH__) || __FINITE_MATH_ONLY__)
#error "exact_accumulator needs every addition to round as it is written: leave out -ffast-math"
#endif

namespace warpwright::detail::exact {

/// All of a partial sum but its spilled digits.
struct partial_summary {
  leading_sum leading;
  std::int64_t count = 0;
  /// A bit for each `non_finite_word` that is not zero.
  unsigned flags = 0;

  __device__ bool has_spilled() const { return leading.bound > 0; }
};

/// The item as a term of a `bounded_sum`. An item that is not finite sets its flag and gives 0.
template <floating Item>
__device__ double term_of(Item item, unsigned& flags) {
  constexpr float_format format = format_of<Item>();
  const auto bits = bit_cast<bits_of<Item>>(item);
  const auto magnitude = static_cast<bits_of<Item>>(bits & (format.sign_bit() - 1));
  if (magnitude >= format.infinity()) [[unlikely]] {
    flags |= non_finite_flag(item);
    return 0;
  }
  if constexpr (dtype_of<Item> == dtype::f64) {
    // If the item is a product, it is rounded here, and not fused into each addition that uses it.
    return item + 0.0;
  } else if constexpr (dtype_of<Item> == dtype::f16) {
    return static_cast<double>(bit_cast<float16>(item));
  } else {
    constexpr int shift = 32 - (8 * sizeof(Item));  // A bf16 is the top half of an f32.
    // A conversion may flush a subnormal f32, which is its fraction times 2^-149.
    if (magnitude != 0 && magnitude <= format.fraction_mask()) [[unlikely]]
      return (std::uint32_t{magnitude} << shift) * (bits == magnitude ? 0x1p-149 : -0x1p-149);
    return bit_cast<float>(std::uint32_t{bits} << shift);
  }
}

// The three functions below are the rare paths of a merge. Digits are carried before they travel,
// so that their sum over any block is far under the limit of `add_to_digit`.

/// Adds the digits of the other lanes to lane 0's. The whole warp must call it.
template <floating Item>
WARPWRIGHT_NO_INLINE __device__ void add_lanes_digits(spilled_sum<Item>& spilled) {
  const bool receives = lane_index() == 0;
  spilled.carry_digits();
  WARPWRIGHT_NO_UNROLL
  for (int i = 0; i < spilled_sum<Item>::digits; ++i) {
    const std::int64_t digit = receives ? 0 : spilled.digit(i);
    if (this_warp::ballot(digit != 0) == 0) continue;
    const std::int64_t total =
        warp_reduce(digit, [](std::int64_t a, std::int64_t b) { return a + b; });
    if (receives) spilled.add_to_digit(i, total);
  }
}

template <floating Item>
WARPWRIGHT_NO_INLINE __device__ void add_atomically(unsigned long long* digits,
                                                    spilled_sum<Item>& spilled) {
  spilled.carry_digits();
  WARPWRIGHT_NO_UNROLL
  for (int i = 0; i < spilled_sum<Item>::digits; ++i) {
    if (const auto digit = static_cast<unsigned long long>(spilled.digit(i)); digit != 0)
      atomicAdd(digits + i, digit);
  }
}

template <floating Item>
WARPWRIGHT_NO_INLINE __device__ void add_digits(spilled_sum<Item>& spilled,
                                                const unsigned long long* digits) {
  WARPWRIGHT_NO_UNROLL
  for (int i = 0; i < spilled_sum<Item>::digits; ++i)
    spilled.add_to_digit(i, static_cast<std::int64_t>(digits[i]));
}

/// A `bounded_sum` of the finite items, with a count of all items and flags for the others.
template <floating Item>
class partial_sum {
 public:
  __device__ explicit partial_sum(spilled_sum<Item>& spilled) : finite_(spilled) { clear(); }
  partial_sum(const partial_sum&) = delete;
  partial_sum& operator=(const partial_sum&) = delete;
  ~partial_sum() = default;

  __device__ partial_summary summary() const { return {finite_.leading, count_, flags_}; }
  __device__ spilled_sum<Item>& spilled() const { return finite_.rest(); }

  __device__ void clear() {
    finite_.clear();
    count_ = 0;
    flags_ = 0;
  }

  __device__ void add(Item item) {
    ++count_;
    finite_.add(term_of(item, flags_));
  }

  __device__ void add(const partial_sum& other) {
    spilled().add(other.spilled());
    add_summary(other.summary());
  }

  /// The caller must see that the other sum's spilled digits reach this sum's before it is rounded.
  __device__ void add_summary(const partial_summary& other) {
    finite_.leading.bound += other.leading.bound;
    finite_.add(other.leading.high);
    finite_.add(other.leading.low);
    count_ += other.count;
    flags_ |= other.flags;
  }

  /// The summaries meet in a tree. Each addition in it spills to the digits of the lane that makes
  /// it, so the digits of all lanes are gathered afterwards.
  __device__ void merge_warp() {
    const int lane = lane_index();
    WARPWRIGHT_NO_UNROLL
    for (int distance = 1; distance < warp_width; distance *= 2) {
      const partial_summary later = shuffle_down(summary(), distance);
      if ((lane & ((2 * distance) - 1)) == 0) add_summary(later);
    }
    if (shuffle(summary().has_spilled(), 0)) [[unlikely]]
      add_lanes_digits(spilled());
    if (lane > 0) clear();
  }

  /// The narrowing is done in integers, which no flag of the compiler changes.
  template <floating Result>
  __device__ std::uint64_t rounded_bits() {
    constexpr float_format format = format_of<Result>();
    if (flags_ == 1U << plus_infinities) return format.infinity();
    if (flags_ == 1U << minus_infinities) return format.sign_bit() | format.infinity();
    if (flags_ != 0) return format.nan();
    const auto [value, doubt] = finite_.leading.template round<Result>();
    // `doubt` knows nothing of the ties between subnormals, which only a coarser result can meet.
    constexpr bool is_coarser = format.min_exponent() > format_of<Item>().min_exponent();
    if (is_coarser ? summary().has_spilled() : doubt != 0) [[unlikely]]
      return finite_.tighten(format);
    const auto bits = bit_cast<std::uint64_t>(value);
    return sizeof(Result) == 8 ? bits : format.convert(bits, format_of<double>());
  }

  /// The words of a superaccumulator that has had its `carry`.
  struct words {
    const spilled_sum<Item>* spilled;
    unsigned flags;

    __device__ static constexpr digit_layout shape() {
      return superaccumulator<Item, moments::sum>::shape();
    }
    __device__ std::int64_t operator[](int index) const {
      return index < non_finite_words ? (flags >> index) & 1
                                      : spilled->digit(index - digit_layout::sum_word);
    }
  };

  /// Moves the whole sum to its digits. The result is valid until the sum next changes.
  __device__ words as_superaccumulator() {
    finite_.spill();
    spilled().carry_digits();
    return {&spilled(), flags_};
  }

 private:
  bounded_sum<Item> finite_;
  std::int64_t count_ = 0;
  unsigned flags_ = 0;
};

}  // namespace warpwright::detail::exact

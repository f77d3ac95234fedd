#pragma once

#include <cstdint>

#include <warpwright/reduce.hpp>

#include "core/item_bits.hpp"
#include "exact/estimate.hpp"
#include "reduce/ordering.hpp"

// The built-in operations as reducers, for the GPU's kernels. Where possible, one reducer serves
// every dtype of a width. In place of `finish`, `write` stores a state's result and returns whether
// the result was decided.

namespace warpwright::detail::segmented {

/// What to make of each state, and where to put it.
struct segment_output {
  void* data;
  op operation;
  dtype input;
  dtype type;
  int input_bytes;
  int item_bytes;
  std::int64_t ddof;
  /// The bits of an empty segment's result.
  std::uint64_t fill;

  WARPWRIGHT_HOST_DEVICE bool paired() const { return operation == op::sum_and_squares; }

  /// `second` is for `sum_and_squares`. Returns true: the result is decided.
  WARPWRIGHT_HOST_DEVICE bool store(std::int64_t index, std::uint64_t first,
                                    std::uint64_t second = 0) const {
    if (paired()) store_bits(data, (2 * index) + 1, item_bytes, second);
    store_bits(data, paired() ? 2 * index : index, item_bytes, first);
    return true;
  }

  /// If either value is `undecided`, stores `undecided` as the first result and returns false.
  WARPWRIGHT_HOST_DEVICE bool store_if_decided(std::int64_t index, std::uint64_t first,
                                               std::uint64_t second = 0) const {
    const bool decided = first != exact::undecided && second != exact::undecided;
    store(index, decided ? first : exact::undecided, second);
    return decided;
  }
};

/// What the built-in reducers have in common.
struct built_in {
  static constexpr bool commutative = true;
  static constexpr bool order_free = true;

  template <class State>
  WARPWRIGHT_HOST_DEVICE State finish(const State& state) const {
    return state;
  }
};

/// Sums of integers and of their squares, modulo 2^64.
template <class Bits>
struct wrapping_moments : built_in {
  static constexpr bool ignores_zeros = true;
  dtype type;

  struct state {
    std::uint64_t sum;
    std::uint64_t squares;
  };

  WARPWRIGHT_HOST_DEVICE state identity() const { return {0, 0}; }
  WARPWRIGHT_HOST_DEVICE state lift(Bits item) const {
    const auto value = widen_integer<std::uint64_t>(item, type);
    return {value, value * value};
  }
  WARPWRIGHT_HOST_DEVICE state combine(state a, state b) const {
    return {a.sum + b.sum, a.squares + b.squares};
  }

  WARPWRIGHT_HOST_DEVICE static bool write(state total, std::int64_t index, std::int64_t /*count*/,
                                           const segment_output& output) {
    return output.store(index, output.operation == op::sum_of_squares ? total.squares : total.sum,
                        total.squares);
  }
};

/// `min` and `max`.
template <class Bits>
struct best_item : built_in, reduce::picking_item<reduce::any_ordering<Bits>> {
  using key = typename reduce::any_ordering<Bits>::key_type;
  using built_in::finish;

  WARPWRIGHT_HOST_DEVICE bool write(key best, std::int64_t index, std::int64_t /*count*/,
                                    const segment_output& output) const {
    static_cast<Bits*>(output.data)[index] = this->order.bits(best);
    return true;
  }
};

/// `argmin` and `argmax`.
template <class Bits>
struct best_index : built_in, reduce::picking_index<reduce::any_ordering<Bits>> {
  using state = reduce::leader<typename reduce::any_ordering<Bits>::key_type>;

  WARPWRIGHT_HOST_DEVICE static bool write(state best, std::int64_t index, std::int64_t /*count*/,
                                           const segment_output& output) {
    static_cast<std::int64_t*>(output.data)[index] = best.index;
    return true;
  }
};

/// Writes a result, or the fill value for an empty slice. False if it is yet to be redone.
template <class Reducer, class State>
WARPWRIGHT_HOST_DEVICE bool write_result(const Reducer& reducer, const State& state,
                                         std::int64_t index, std::int64_t count,
                                         const segment_output& output) {
  return count == 0 ? output.store(index, output.fill, output.fill)
                    : reducer.write(state, index, count, output);
}

}  // namespace warpwright::detail::segmented

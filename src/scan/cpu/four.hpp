#pragma once

namespace warpwright::detail::scan::cpu {

/// Wider vectors would need more of the slow shuffles that cross 128 bits.
template <class T>
using four [[gnu::vector_size(4 * sizeof(T))]] = T;

/// Replaces four items by their running sums from `carry`, which has one sum in every lane and
/// moves past them.
template <class Four>
[[gnu::always_inline]] inline void scan_four(Four& items, Four& carry, bool exclusive) {
  constexpr Four zeros = {};
  Four sums = items + __builtin_shufflevector(zeros, items, 0, 4, 2, 6);
  sums += __builtin_shufflevector(zeros, sums, 0, 1, 5, 5);
  items = carry + sums - (exclusive ? items : zeros);
  carry += __builtin_shufflevector(sums, sums, 3, 3, 3, 3);
}

}  // namespace warpwright::detail::scan::cpu

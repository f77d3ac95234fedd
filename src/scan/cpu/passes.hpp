#pragma once

#include <cstdint>
#include <type_traits>

#include "scan/reducers.hpp"

// A stretch of items is lifted and finished in loops that the compiler vectorises, which leaves one
// instruction for each item in the serial loop between them.

namespace warpwright::detail::scan::cpu {

template <class Item, class Reducer>
concept goes_in_passes = sizeof(Item) < 4 || std::is_same_v<Reducer, running_best<Item>>;

/// The loops for a call's reducer, in this CPU's best instructions. Each moves `state` past the
/// items.
struct pass_loops {
  void (*fold)(const void* reducer, void* state, const void* items, std::int64_t count);
  void (*scan)(const void* reducer, void* state, const void* items, void* results,
               std::int64_t count, bool exclusive);
};

pass_loops choose_pass_loops(const scan_call& call);

template <class Reducer>
struct in_passes : Reducer {
  using state = state_of<Reducer>;
  pass_loops loops;

  state fold_span(const void* items, std::int64_t count) const {
    state total = this->identity();
    loops.fold(static_cast<const Reducer*>(this), &total, items, count);
    return total;
  }

  std::int64_t scan_span(state& total, const void* items, void* results, std::int64_t count,
                         bool exclusive) const {
    constexpr std::int64_t least = 24;  // Fewer items do not repay the call.
    if (count < least) return 0;
    state moved = total;  // A copy, so that the caller can keep its own in a register.
    loops.scan(static_cast<const Reducer*>(this), &moved, items, results, count, exclusive);
    total = moved;
    return count;
  }
};

}  // namespace warpwright::detail::scan::cpu

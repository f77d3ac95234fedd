#pragma once

#include <cstdint>

#include <warpwright/reducer.hpp>

// Every optional member that kernels look for in a reducer, beyond the members that `reducer.hpp`
// documents. Only the built-in reducers have these hooks. Each hook is a quicker way to the same
// result, unless its comment says otherwise.

namespace warpwright::detail {

/// On a GPU, `fold_run(state, items, first_index)` takes an array of a lane's neighbouring items.
template <class Reducer, class Items>
concept folds_runs = requires(const Reducer& reducer, state_of<Reducer>& state, const Items& items,
                              std::int64_t index) { reducer.fold_run(state, items, index); };

/// On the CPU, `fold_span(items, count)` gives the state of contiguous items.
template <class Reducer, class Item>
concept folds_spans = requires(const Reducer& reducer, const Item* items, std::int64_t count) {
  reducer.fold_span(items, count);
};

/// On the CPU, `scan_span(state, items, results, count, exclusive)` scans the leading items, moves
/// `state` past them, and returns their number.
template <class Reducer, class Item>
concept scans_spans = requires(const Reducer& reducer, state_of<Reducer>& state, const Item* items,
                               result_of<Reducer>* results, std::int64_t count) {
  reducer.scan_span(state, items, results, count, true);
};

/// No grouping of the items can change the result, so kernels may group them by their addresses.
template <class Reducer>
concept order_free = Reducer::order_free;

}  // namespace warpwright::detail

#pragma once

#include <cstdint>

#include <warpwright/reducer.hpp>

// Every optional member that kernels look for in a reducer, beyond the members that `reducer.hpp`
// documents. Only the built-in reducers have these hooks. Each hook is a quicker way to the same
// result, unless its comment says otherwise.

namespace warpwright::detail {

/// `fold_item(state, item)` stands for `combine(state, lift(item))`, so `lift` may be left out.
template <class Reducer, class Item>
concept folds_items = requires(const Reducer& reducer, const state_of<Reducer>& state,
                               const Item& item) { reducer.fold_item(state, item); };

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

/// `adopt(state)` converts a state of the cheaper `LaneReducer`, with which lanes folded their
/// shares of a long slice, to a state of `Reducer`.
template <class Reducer, class LaneReducer>
concept adopts_from =
    requires(const Reducer& reducer, const state_of<LaneReducer>& state) { reducer.adopt(state); };

/// No grouping of the items can change the result, so kernels may group them by their addresses.
template <class Reducer>
concept order_free = Reducer::order_free;

/// An item whose bits are all zero adds nothing, so kernels may pad slices with zeros.
template <class Reducer>
concept ignores_zeros = Reducer::ignores_zeros;

/// On a GPU, short segments may be summed as differences of exact running sums.
template <class Reducer>
concept sums_by_windows = Reducer::sums_by_windows;

}  // namespace warpwright::detail

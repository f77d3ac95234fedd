#pragma once

#include <cstdint>

#include <warpwright/detail/core/reducer_hooks.hpp>
#include <warpwright/host_device.hpp>
#include <warpwright/reducer.hpp>

namespace warpwright::detail {

/// `state` with one more item.
template <class Reducer, class Item>
WARPWRIGHT_HOST_DEVICE state_of<Reducer> fold_item(const Reducer& reducer,
                                                   const state_of<Reducer>& state, const Item& item,
                                                   std::int64_t index) {
  if constexpr (lifts_with_index<Reducer, Item>) {
    return reducer.combine(state, reducer.lift(item, index));
  } else {
    return reducer.combine(state, reducer.lift(item));
  }
}

/// The state of `count` contiguous items, on the CPU.
template <class Item, class Reducer>
state_of<Reducer> fold_contiguous(const Reducer& reducer, const Item* items, std::int64_t count) {
  if constexpr (folds_spans<Reducer, Item>) {
    return reducer.fold_span(items, count);
  } else {
    state_of<Reducer> state = reducer.identity();
    for (std::int64_t i = 0; i < count; ++i) state = fold_item(reducer, state, items[i], i);
    return state;
  }
}

/// A reducer's `combine` as a function object.
template <class Reducer>
struct combiner {
  const Reducer& reducer;

  WARPWRIGHT_HOST_DEVICE explicit combiner(const Reducer& owner) : reducer(owner) {}
  WARPWRIGHT_HOST_DEVICE state_of<Reducer> operator()(const state_of<Reducer>& a,
                                                      const state_of<Reducer>& b) const {
    return reducer.combine(a, b);
  }
};

/// How a segmented reduction with a user's reducer writes result `index`, of `count` items.
template <class Reducer>
struct storing_result {
  Reducer reducer;
  result_of<Reducer>* output;

  WARPWRIGHT_HOST_DEVICE void operator()(const state_of<Reducer>& state, std::int64_t index,
                                         std::int64_t /*count*/) const {
    output[index] = reducer.finish(state);
  }
};

}  // namespace warpwright::detail

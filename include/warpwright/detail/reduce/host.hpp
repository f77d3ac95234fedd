#pragma once

#include <cstdint>
#include <string_view>

#include <warpwright/detail/core/fold.hpp>
#include <warpwright/detail/core/host_fold.hpp>
#include <warpwright/reducer.hpp>

namespace warpwright::detail::reduce {

/// Folds the items `[begin, end)`. A commutative reducer with a small state runs in several lanes,
/// which the compiler can vectorise. An item's lane follows from its index, never from its address
/// or the strides.
template <class Item, class Reducer>
state_of<Reducer> fold_range(const sequence& items, std::int64_t begin, std::int64_t end,
                             const Reducer& reducer) {
  using state = state_of<Reducer>;
  constexpr auto lanes = commutative<Reducer> ? larger<std::int64_t>(64 / sizeof(state), 1) : 1;
  state partials[lanes];
  for (state& partial : partials) partial = reducer.identity();

  for_each_span<Item>(items, begin, end, [&](const Item* span, std::int64_t count, auto first) {
    const auto take = [&](std::int64_t lane, std::int64_t i) {
      partials[lane] = fold_item(reducer, partials[lane], span[i], first + i);
    };
    std::int64_t i = 0;
    for (; i < count && (first + i) % lanes != 0; ++i) take((first + i) % lanes, i);
    for (; i + lanes <= count; i += lanes) {
      for (std::int64_t lane = 0; lane < lanes; ++lane) take(lane, i + lane);
    }
    for (; i < count; ++i) take((first + i) % lanes, i);
  });

  for (int lane = 1; lane < lanes; ++lane) {
    partials[0] = reducer.combine(partials[0], partials[lane]);
  }
  return partials[0];
}

template <class Item, class Reducer>
void host_reduce(const context& ctx, std::string_view operation, const sequence& items,
                 result_of<Reducer>* output, const Reducer& reducer) {
  using state = state_of<Reducer>;
  fold_in_pieces<state>(
      ctx, operation, items.count,
      [&](std::int64_t begin, std::int64_t end) {
        return fold_range<Item>(items, begin, end, reducer);
      },
      [&](state& total, const state& piece) { total = reducer.combine(total, piece); },
      [&](const state& total) { *output = reducer.finish(total); });
}

}  // namespace warpwright::detail::reduce

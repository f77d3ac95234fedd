// Min, max and their indices. The vectorised pass finds only each block's best key. The key's index
// is searched for once, in the block that won.

#include <cstring>

#include <warpwright/detail/core/host_fold.hpp>

#include "reduce/ordering.hpp"
#include "reduce/whole/call.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/whole/cpu/extremum.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE {

template <class Item>
using ordering_of = ordering<bits_of<Item>, floating<Item>, std::make_signed_t<bits_of<Item>>>;

/// The compiler vectorises this for the instruction set at hand. Lanes of a few vectors keep the
/// comparisons independent.
template <class Ordering, class Item>
HWY_NOINLINE auto best_key(Ordering order, const Item* items, std::int64_t count) {
  using key = typename Ordering::key_type;
  using bits = typename Ordering::bits_type;
  constexpr std::int64_t lanes = 128 / sizeof(Item);
  key best[lanes];
  for (key& lane : best) lane = Ordering::lowest;
  std::int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
#pragma omp simd
    for (std::int64_t lane = 0; lane < lanes; ++lane) {
      best[lane] = larger(best[lane], order.key(bit_cast<bits>(items[i + lane])));
    }
  }
  key overall = Ordering::lowest;
  for (; i < count; ++i) overall = larger(overall, order.key(bit_cast<bits>(items[i])));
  for (const key lane : best) overall = larger(overall, lane);
  return order.tie(overall);
}

template <class Item>
void find_extremum(const reduce_call& call) {
  using state = leader<std::make_signed_t<bits_of<Item>>>;
  // Short enough to search item by item.
  constexpr std::int64_t block_items = 16384 / sizeof(Item);
  const ordering_of<Item> order(call.type, call.operation);

  const auto merge = [](state& best, const state& next) {
    if (next.beats(best)) best = next;
  };
  const auto fold = [&](std::int64_t begin, std::int64_t end) {
    state best = state::none();
    for_each_span<Item>(call.items, begin, end, [&](const Item* span, auto count, auto first) {
      for (std::int64_t i = 0; i < count; i += block_items) {
        merge(best, {best_key(order, span + i, smaller(block_items, count - i)), first + i});
      }
    });
    return best;
  };
  const auto finish = [&](state best) {
    if (gives_index(call.operation)) {
      const std::int64_t index = best.find_item(order, call.items);
      std::memcpy(call.output.data, &index, sizeof(index));
    } else {
      const auto bits = order.bits(best.key);
      std::memcpy(call.output.data, &bits, sizeof(bits));
    }
  };
  fold_in_pieces<state>(call.ctx, call.name(), call.items.count, fold, merge, finish);
}

void find_any_extremum(const reduce_call& call) {
  dispatch(call.type, [&]<class Item>() {
    find_extremum<std::conditional_t<floating<Item>, Item, bits_of<Item>>>(call);
  });
}

}  // namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::reduce::cpu {

HWY_EXPORT(find_any_extremum);

void reduce_extremum(const reduce_call& call) { HWY_DYNAMIC_DISPATCH(find_any_extremum)(call); }

}  // namespace warpwright::detail::reduce::cpu
#endif

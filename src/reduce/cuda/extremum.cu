#include <warpwright/cuda/grid/reduce.cuh>

#include "reduce/call.hpp"
#include "reduce/ordering.hpp"

namespace warpwright::detail::gpu {
namespace {

template <class Ordering>
struct extreme_value {
  using bits = typename Ordering::bits_type;
  using key = typename Ordering::key_type;
  static constexpr bool commutative = true;

  Ordering order;

  WARPWRIGHT_HOST_DEVICE key identity() const { return Ordering::lowest; }
  WARPWRIGHT_HOST_DEVICE key lift(bits item) const { return order.key(item); }
  WARPWRIGHT_HOST_DEVICE key combine(key a, key b) const { return larger(a, b); }
  WARPWRIGHT_HOST_DEVICE bits finish(key best) const { return order.bits(best); }
};

template <class Ordering>
struct extreme_index {
  using bits = typename Ordering::bits_type;
  using key = typename Ordering::key_type;
  using state = leader<key>;
  static constexpr bool commutative = true;

  Ordering order;
  sequence input;

  WARPWRIGHT_HOST_DEVICE state identity() const { return state::none(); }
  WARPWRIGHT_HOST_DEVICE state lift(bits item, std::int64_t index) const {
    return {order.tie_nans(order.key(item)), index};
  }
  WARPWRIGHT_HOST_DEVICE state combine(state a, state b) const { return b.beats(a) ? b : a; }
  WARPWRIGHT_HOST_DEVICE std::int64_t finish(state best) const {
    return best.find_item(order, input);
  }

  template <int Length>
  WARPWRIGHT_HOST_DEVICE state fold_run(state best, const bits (&items)[Length],
                                        std::int64_t first) const {
    key top = Ordering::lowest;
    WARPWRIGHT_UNROLL
    for (const bits item : items) top = larger(top, order.key(item));
    return combine(best, {order.tie_nans(top), first});
  }
};

template <class Bits, bool Float>
void reduce_bits(const reduce_call& call) {
  using order = any_ordering<Bits, Float>;
  const auto run = [&]<class Reducer>(const Reducer& reducer) {
    device_reduce(call.ctx, call.name(), make_source<Bits>(call.items, /*realign=*/true),
                  static_cast<result_of<Reducer>*>(call.output.data), reducer, call.options,
                  tables_of(call.ctx).reduce);
  };
  if (gives_index(call.operation)) {
    run(extreme_index<order>{{call.type, call.operation}, call.items});
  } else {
    run(extreme_value<order>{{call.type, call.operation}});
  }
}

}  // namespace

void reduce_extremum(const reduce_call& call) {
  dispatch(call.type, [&]<class Item>() { reduce_bits<bits_of<Item>, floating<Item>>(call); });
}

}  // namespace warpwright::detail::gpu

#include <warpwright/detail/reduce/launch.cuh>

#include "reduce/ordering.hpp"
#include "reduce/whole/call.hpp"

namespace warpwright::detail::reduce::gpu {
namespace {

template <class Ordering>
struct extreme_value : picking_item<Ordering> {
  static constexpr bool commutative = true;
};

template <class Ordering>
struct extreme_index : picking_index<Ordering> {
  using bits = typename Ordering::bits_type;
  using key = typename Ordering::key_type;
  using state = leader<key>;
  static constexpr bool commutative = true;

  sequence input;

  WARPWRIGHT_HOST_DEVICE std::int64_t finish(state best) const {
    return best.find_item(this->order, input);
  }

  template <int Length>
  WARPWRIGHT_HOST_DEVICE state fold_run(state best, const bits (&items)[Length],
                                        std::int64_t first) const {
    key top = Ordering::lowest;
    WARPWRIGHT_UNROLL
    for (const bits item : items) top = larger(top, this->order.key(item));
    return this->combine(best, {this->order.tie(top), first});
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
  const order wanted(call.type, call.operation);
  if (gives_index(call.operation)) {
    run(extreme_index<order>{{wanted}, call.items});
  } else {
    run(extreme_value<order>{{wanted}});
  }
}

}  // namespace

void reduce_extremum(const reduce_call& call) {
  dispatch(call.type, [&]<class Item>() { reduce_bits<bits_of<Item>, floating<Item>>(call); });
}

}  // namespace warpwright::detail::reduce::gpu

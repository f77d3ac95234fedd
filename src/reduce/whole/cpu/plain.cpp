#include <warpwright/detail/reduce/host.hpp>

#include "reduce/whole/call.hpp"
#include "reduce/whole/plain_sum.hpp"

namespace warpwright::detail::reduce::cpu {

void sum_plainly(const reduce_call& call) {
  dispatch(call.type, [&]<class Item>() {
    if constexpr (floating<Item>) {
      auto* output = static_cast<result_of<plain_sum<Item>>*>(call.output.data);
      host_reduce<Item>(call.ctx, call.name(), call.items, output, plain_sum<Item>{});
    }
  });
}

}  // namespace warpwright::detail::reduce::cpu

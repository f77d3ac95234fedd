#include <warpwright/detail/reduce/launch.cuh>

#include "reduce/whole/call.hpp"
#include "reduce/whole/plain_sum.hpp"

namespace warpwright::detail::reduce::gpu {
namespace {

template <class Item>
struct wrapping_sum {
  static constexpr bool commutative = true;

  __device__ std::uint64_t identity() const { return 0; }
  __device__ std::uint64_t lift(Item item) const {
    return static_cast<std::uint64_t>(integer_of(item));
  }
  __device__ std::uint64_t combine(std::uint64_t a, std::uint64_t b) const { return a + b; }
  __device__ std::uint64_t finish(std::uint64_t sum) const { return sum; }

  /// A run of narrow items cannot overflow 32 bits, which add in half the time.
  template <int Length>
    requires(sizeof(Item) <= 2)
  __device__ std::uint64_t fold_run(std::uint64_t sum, const Item (&items)[Length],
                                    std::int64_t /*first*/) const {
    int run_sum = 0;
#pragma unroll
    for (const Item item : items) run_sum += integer_of(item);
    return sum + run_sum;
  }
};

/// A sum that rounds must be grouped the same way at any address, and under any tuning.
template <class Item, class Reducer>
void sum_with(const reduce_call& call, bool rounds) {
  device_reduce(call.ctx, call.name(), make_source<Item>(call.items, /*realign=*/!rounds),
                static_cast<result_of<Reducer>*>(call.output.data), Reducer{}, call.options,
                (rounds ? built_in_tables() : tables_of(call.ctx)).reduce);
}

}  // namespace

void sum_plainly(const reduce_call& call) {
  dispatch_items(call.type, [&]<class T>() {
    if constexpr (floating<T>) {
      sum_with<T, plain_sum<T>>(call, /*rounds=*/true);
    } else {
      using item = std::conditional_t<sizeof(T) == 8, std::uint64_t, T>;
      sum_with<item, wrapping_sum<item>>(call, /*rounds=*/false);
    }
  });
}

}  // namespace warpwright::detail::reduce::gpu

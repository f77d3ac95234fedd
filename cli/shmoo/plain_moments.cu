// A build without CUDA compiles this file as C++.

#include "cli/shmoo/plain_moments.hpp"

#ifdef __CUDACC__
#include <warpwright/cuda/reduce.cuh>
#else
#include <warpwright/reduce_custom.hpp>
#endif

namespace warpwright::cli {
namespace {

template <class Item, class Total>
struct plain_moments {
  struct state {
    Total sum;
    Total squares;
  };
  static constexpr bool commutative = true;

  WARPWRIGHT_HOST_DEVICE state identity() const { return {}; }
  WARPWRIGHT_HOST_DEVICE state lift(Item item) const {
    const auto wide = static_cast<Total>(item);
    return {wide, wide * wide};
  }
  WARPWRIGHT_HOST_DEVICE state combine(state a, state b) const {
    return {a.sum + b.sum, a.squares + b.squares};
  }
  WARPWRIGHT_HOST_DEVICE state finish(state total) const { return total; }
};

template <class Item, class Total>
void sum_as(const context& ctx, const array_view& input, const output_view& output,
            const reduce_options& options) {
  using state = typename plain_moments<Item, Total>::state;
  reduce(ctx,
         typed_view<const Item>{static_cast<const Item*>(input.data), input.layout, input.device},
         typed_view<state>{static_cast<state*>(output.data), 1, output.device},
         plain_moments<Item, Total>{}, options);
}

}  // namespace

void sum_plain_moments(const context& ctx, const array_view& input, const output_view& output,
                       const reduce_options& options) {
  input.type == dtype::f32 ? sum_as<float, double>(ctx, input, output, options)
                           : sum_as<int, std::uint64_t>(ctx, input, output, options);
}

}  // namespace warpwright::cli

// Plain reductions as a careful programmer would write them: a share for each thread, and lanes
// enough for the compiler to fill several vectors.

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <vector>

#include "cli/bench/peers/reduce.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cli/bench/peers/cpu_reduce.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warpwright::cli::peers::HWY_NAMESPACE {

template <class Total, class Item, class Combine>
HWY_NOINLINE Total fold(const Item* items, std::int64_t count, Total start, Combine combine) {
  constexpr std::int64_t lanes = 256 / sizeof(Total);
  Total totals[lanes];
  for (Total& total : totals) total = start;
  std::int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    for (std::int64_t ahead = 0; ahead < lanes; ahead += 64 / sizeof(Item)) {
      __builtin_prefetch(items + i + ahead + (4096 / sizeof(Item)));
    }
    for (std::int64_t lane = 0; lane < lanes; ++lane) {
      totals[lane] = combine(totals[lane], static_cast<Total>(items[i + lane]));
    }
  }
  for (; i < count; ++i) start = combine(start, static_cast<Total>(items[i]));
  for (const Total total : totals) start = combine(start, total);
  return start;
}

template <class Total, class Item, class Combine>
peer in_shares(int threads, const array_view& input, void* output, Total start, Combine combine) {
  return {"plain loop", [=] {
            const auto* items = static_cast<const Item*>(input.data);
            const std::int64_t count = input.layout.size();
            const int shares = count > 32768 ? threads : 1;
            std::vector<Total> totals(shares);
#pragma omp parallel for num_threads(shares) if (shares > 1)
            for (int share = 0; share < shares; ++share) {
              const std::int64_t begin = count * share / shares;
              totals[share] =
                  fold(items + begin, (count * (share + 1) / shares) - begin, start, combine);
            }
            Total total = start;
            for (const Total each : totals) total = combine(total, each);
            std::memcpy(output, &total, sizeof(total));
          }};
}

std::optional<peer> plain_loop(int threads, const array_view& input, void* output, op operation) {
  return dispatch(input.type, [&]<class T>() -> std::optional<peer> {
    using total = std::conditional_t<std::is_integral_v<T>, std::uint64_t,
                                     std::conditional_t<sizeof(T) == 8, double, float>>;
    if (operation == op::sum || operation == op::plain_sum) {
      return in_shares<total, T>(threads, input, output, 0, std::plus<total>{});
    }
    if constexpr (std::is_arithmetic_v<T>) {
      const T first = *static_cast<const T*>(input.data);
      if (operation == op::min) {
        return in_shares<T, T>(threads, input, output, first,
                               [](T a, T b) { return b < a ? b : a; });
      }
      if (operation == op::max) {
        return in_shares<T, T>(threads, input, output, first,
                               [](T a, T b) { return b > a ? b : a; });
      }
    }
    return std::nullopt;
  });
}

}  // namespace warpwright::cli::peers::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::cli::peers {

HWY_EXPORT(plain_loop);

std::optional<peer> cpu_reduce(const context& ctx, const array_view& input,
                               const output_view& output, op operation) {
  return HWY_DYNAMIC_DISPATCH(plain_loop)(ctx.threads(), input, output.data, operation);
}

}  // namespace warpwright::cli::peers
#endif

#include "scan/cpu/passes.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "scan/cpu/passes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::scan::cpu::HWY_NAMESPACE {
namespace {

template <class Item, class Reducer>
HWY_FLATTEN void fold(const void* given, void* state, const void* items, std::int64_t count) {
  const Reducer reducer = *static_cast<const Reducer*>(given);
  auto total = *static_cast<state_of<Reducer>*>(state);
  for (std::int64_t i = 0; i < count; ++i)
    total = reducer.combine(total, reducer.lift(static_cast<const Item*>(items)[i]));
  *static_cast<state_of<Reducer>*>(state) = total;
}

template <class Item, class Reducer>
HWY_FLATTEN void scan(const void* given, void* state, const void* items, void* results,
                      std::int64_t count, bool exclusive) {
  constexpr std::int64_t stretch = 256;
  const Reducer reducer = *static_cast<const Reducer*>(given);
  auto total = *static_cast<state_of<Reducer>*>(state);
  for (std::int64_t first = 0; first < count; first += stretch) {
    const std::int64_t size = smaller(count - first, stretch);
    const Item* from = static_cast<const Item*>(items) + first;
    auto* to = static_cast<result_of<Reducer>*>(results) + first;
    state_of<Reducer> states[stretch + 1];
    states[0] = total;
#pragma omp simd
    for (std::int64_t i = 0; i < size; ++i) states[i + 1] = reducer.lift(from[i]);
#pragma GCC unroll 4
    for (std::int64_t i = 1; i <= size; ++i) states[i] = total = reducer.combine(total, states[i]);
    const auto* shown = states + (exclusive ? 0 : 1);
#pragma omp simd
    for (std::int64_t i = 0; i < size; ++i) to[i] = reducer.finish(shown[i]);
  }
  *static_cast<state_of<Reducer>*>(state) = total;
}

}  // namespace

pass_loops pass_loops_for(const scan_call& call) {
  pass_loops loops{};
  with_scanner(call, [&]<class Item, class Reducer>(const Reducer& /*reducer*/) {
    if constexpr (goes_in_passes<Item, Reducer>) loops = {fold<Item, Reducer>, scan<Item, Reducer>};
  });
  return loops;
}

}  // namespace warpwright::detail::scan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::scan::cpu {

HWY_EXPORT(pass_loops_for);

pass_loops choose_pass_loops(const scan_call& call) {
  return HWY_DYNAMIC_DISPATCH(pass_loops_for)(call);
}

}  // namespace warpwright::detail::scan::cpu
#endif

// Sums of 4- and 8-byte integers are scanned four at a time. The other reducers go in passes.

#include <cstring>
#include <type_traits>

#include "scan/cpu/four.hpp"
#include "scan/cpu/passes.hpp"
#include "scan/reducers.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "scan/cpu/reducers.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::scan::cpu::HWY_NAMESPACE {

/// Shorter spans share too many of their lines with ordinary stores.
constexpr std::int64_t min_streamed = 1024;
/// This many results take 32 MiB or more, which is too much to expect a cache to keep.
constexpr std::int64_t min_uncached = 1 << 23;

/// A non-temporal store, which saves reading each line before it is overwritten.
HWY_INLINE void stream(void* to, const void* from, std::size_t bytes) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::CappedTag<std::uint32_t, 4> words;
  for (std::size_t i = 0; i < bytes / 4; i += hn::Lanes(words)) {
    hn::Stream(hn::LoadU(words, static_cast<const std::uint32_t*>(from) + i), words,
               static_cast<std::uint32_t*>(to) + i);
  }
}

/// Adds the vector code to a reducer whose states are plain sums of its items, read as `Number`.
template <class Number, class Reducer>
struct vectorised : Reducer {
  using state = state_of<Reducer>;
  using result = result_of<Reducer>;
  /// The prefetch distance: the items from here to where this thread's next chunk is likely to
  /// start.
  std::int64_t ahead;
  /// The output is too large for any cache, and is not the input.
  bool streams;

  HWY_INLINE static void load(four<state>& sums, const void* items) {
    four<Number> numbers;
    std::memcpy(&numbers, items, sizeof(numbers));
    sums = __builtin_convertvector(numbers, four<state>);
  }

  template <class Item>
  HWY_NOINLINE state fold_span(const Item* items, std::int64_t count) const {
    four<state> chains[4] = {};
    std::int64_t i = 0;
    for (; i + 16 <= count; i += 16) {
      for (int chain = 0; chain < 4; ++chain) {
        four<state> next;
        load(next, items + i + (4 * chain));
        chains[chain] += next;
      }
    }
    const four<state> lanes = (chains[0] + chains[1]) + (chains[2] + chains[3]);
    state sum = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
    for (; i < count; ++i) sum += this->lift(items[i]);
    return sum;
  }

  /// Scans a multiple of 16 items, moves `sum` on, and returns how many.
  template <class Item>
  std::int64_t scan_span(state& sum, const Item* items, result* results, std::int64_t count,
                         bool exclusive) const {
    const std::int64_t bulk = count / 16 * 16;
    if (streams && bulk >= min_streamed && reinterpret_cast<std::uintptr_t>(results) % 16 == 0) {
      sum = exclusive ? scan_bulk<true, true>(sum, items, results, bulk)
                      : scan_bulk<false, true>(sum, items, results, bulk);
      hwy::FlushStream();
    } else if (bulk > 0) {
      sum = exclusive ? scan_bulk<true, false>(sum, items, results, bulk)
                      : scan_bulk<false, false>(sum, items, results, bulk);
    }
    return bulk;
  }

  template <bool Exclusive, bool Stream, class Item>
  HWY_NOINLINE state scan_bulk(state start, const Item* items, result* results,
                               std::int64_t count) const {
    const std::int64_t distance = ahead;
    four<state> carry = four<state>{} + start;
    for (std::int64_t line = 0; line < count; line += 16) {
      // Memory then works on the next chunk while this one is scanned.
      for (std::size_t i = 0; i < 16; i += 64 / sizeof(Item))
        __builtin_prefetch(items + line + i + distance, 0, 2);
#pragma GCC unroll 4
      for (std::int64_t i = line; i < line + 16; i += 4) {
        four<state> sums;
        load(sums, items + i);
        scan_four(sums, carry, Exclusive);
        const auto rounded = __builtin_convertvector(sums, four<result>);
        Stream ? stream(results + i, &rounded, sizeof(rounded))
               : static_cast<void>(std::memcpy(results + i, &rounded, sizeof(rounded)));
      }
    }
    return carry[0];
  }
};

template <class Item, class Reducer>
void scan_sums(const scan_call& call, const Reducer& reducer) {
  constexpr std::int64_t chunk = chunk_items<Item, result_of<Reducer>>;
  const std::int64_t ahead = threads_for(call.ctx, divide_up(call.task.input.count, chunk)) * chunk;
  const bool streams = call.task.input.count >= min_uncached && call.task.output.contiguous() &&
                       call.task.input.contiguous() &&
                       call.task.output.data != call.task.input.data;
  if constexpr (std::is_same_v<Reducer, running_integers<std::uint32_t, std::uint64_t>>) {
    if (call.input == dtype::i32)
      return host_scan<Item>(call.ctx, call.task,
                             vectorised<std::int32_t, Reducer>{reducer, ahead, streams});
  }
  host_scan<Item>(call.ctx, call.task, vectorised<Item, Reducer>{reducer, ahead, streams});
}

void scan_wide_sums(const scan_call& call) {
  with_scanner(call, [&]<class Item, class Reducer>(const Reducer& reducer) {
    if constexpr (!goes_in_passes<Item, Reducer>) scan_sums<Item>(call, reducer);
  });
}

}  // namespace warpwright::detail::scan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::scan::cpu {

HWY_EXPORT(scan_wide_sums);

void scan_with_reducer(const scan_call& call) {
  with_scanner(call, [&]<class Item, class Reducer>(const Reducer& reducer) {
    if constexpr (goes_in_passes<Item, Reducer>) {
      host_scan<Item>(call.ctx, call.task, in_passes<Reducer>{reducer, choose_pass_loops(call)});
    } else {
      HWY_DYNAMIC_DISPATCH(scan_wide_sums)(call);
    }
  });
}

}  // namespace warpwright::detail::scan::cpu
#endif

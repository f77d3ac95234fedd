// The loops that survey and scan one block.

#include "scan/cpu/blocks.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "exact/extraction.hpp"
#include "scan/cpu/four.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "scan/cpu/blocks.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::scan::cpu::HWY_NAMESPACE {

template <class Item>
HWY_FLATTEN void survey(const void* first, block& found) {
  const auto* items = static_cast<const Item*>(first);
  const int count = found.count;
  std::uint32_t least = ~0U;
  std::uint32_t peak = 0;
  for (int i = 0; i < count; ++i) {
    least = smaller(least, exact::smallness(static_cast<double>(items[i])));
    peak = larger(peak, exact::size_key(static_cast<double>(items[i])));
  }
  found.span = exact::span_of_sums(peak, exact::lowest_bit<double>(least, dtype_of<Item>));
  const int term_bits = log2_up(found.period > 0 ? found.period : count);
  found.span.top += term_bits;
  if (found.span.top > exact::huge_exponent) return;
  const int low_top = found.unit() + term_bits;
  if (!exact::bit_span{found.span.low, low_top}.fits_f64()) {
    // A segment's first sums may be as small as the error.
    if (found.is_head) return;
    found.error = std::ldexp(count, low_top - exact::f64_bits + 1);
  }
  found.levels = 2;
  if (found.has_several_segments()) return;  // No later block needs their sum.
  const double anchor = exact::level_anchor(found.unit());
  double high = 0;
  double low = 0;
#pragma omp simd reduction(+ : high, low)
  for (int i = 0; i < count; ++i) {
    const double leading = (static_cast<double>(items[i]) + anchor) - anchor;
    high += leading;
    low += static_cast<double>(items[i]) - leading;
  }
  found.sum = {high, low};
}

/// Replaces items by their running sums from `start`.
HWY_INLINE void scan_from(double start, double* sums, int count, bool exclusive) {
  four<double> carry = {};
  for (int i = 0; i < count; i += 4) {
    four<double> own;
    std::memcpy(&own, sums + i, sizeof(own));
    scan_four(own, carry, exclusive);
    own += start;
    std::memcpy(sums + i, &own, sizeof(own));
  }
}

/// Makes exact running sums start afresh at each head, by subtracting the sum before it.
HWY_INLINE void restart_at_heads(double* sums, const block& each, const int* heads,
                                 bool exclusive) {
  constexpr int step = 8;
  if (each.head_count == 0) return;
  const int count = each.count;
  const int last = each.head_count - 1;
  alignas(64) double before[block::most_items + step];
  for (int head = 0; head <= last; ++head) {
    const double sum = sums[heads[head] - (exclusive ? 0 : 1)];
    const int end = head < last ? heads[head + 1] : count;
    // What is written past the end is overwritten for the next segment.
    for (int i = heads[head]; i < end; i += step) {
      const four<double> copies = {sum, sum, sum, sum};
      std::memcpy(before + i, &copies, sizeof(copies));
      std::memcpy(before + i + 4, &copies, sizeof(copies));
    }
  }
  for (int i = heads[0]; i < count; ++i) sums[i] -= before[i];
}

/// For short rows, sums of twice as many items in each pass (Hillis and Steele). `places` has each
/// item's place in its row.
HWY_INLINE void scan_short_rows(double* sums, const block& each, const int* places,
                                bool exclusive) {
  constexpr int margin = block::most_period;
  const int count = each.count;
  alignas(64) double buffers[2][margin + block::most_items];
  double* from = buffers[0] + margin;
  double* to = buffers[1] + margin;
  std::fill(from - margin, from, 0);
  std::fill(to - margin, to, 0);
  std::copy_n(sums, count, from);
  for (int reach = 1; reach < each.period; reach *= 2, std::swap(from, to)) {
#pragma omp simd
    for (int i = 0; i < count; ++i) {
      const std::int64_t is_inside = -std::int64_t{places[i] >= reach};
      to[i] = from[i] + bit_cast<double>(bit_cast<std::int64_t>(from[i - reach]) & is_inside);
    }
  }
  const double own_share = exclusive ? 1 : 0;
  for (int i = 0; i < count; ++i) sums[i] = (from[i] + 0.0) - (own_share * sums[i]);
}

/// Replaces one level of a block's items by its running sums. Only a part of a segment has a
/// `start`.
HWY_INLINE void scan_level(double* sums, const block& each, const int* heads, double start,
                           bool exclusive) {
  if (each.period > 0) return scan_short_rows(sums, each, heads, exclusive);
  scan_from(start, sums, each.count, exclusive);
  restart_at_heads(sums, each, heads, exclusive);
}

/// Scans whole rows with a lane for each, so that no sum crosses lanes. Both levels are exact and
/// finite, so one addition rounds correctly.
template <class Item>
HWY_INLINE void scan_across_rows(const Item* items, double* results, const block& each,
                                 bool exclusive) {
  const double anchor = exact::level_anchor(each.unit());
  const std::ptrdiff_t length = each.period;
  for (std::ptrdiff_t top = 0; top < each.count; top += block::rows_at_once * length) {
    four<double> high = {};
    four<double> low = {};
    for (std::ptrdiff_t i = top; i < top + length; ++i) {
      const auto item_of = [&](int row) { return static_cast<double>(items[i + (row * length)]); };
      const four<double> own = {item_of(0), item_of(1), item_of(2), item_of(3)};
      const four<double> leading = (own + anchor) - anchor;
      const four<double> before = high + low;
      high += leading;
      low += own - leading;
      const four<double> sums = exclusive ? before : high + low;
      for (int row = 0; row < block::rows_at_once; ++row) results[i + (row * length)] = sums[row];
    }
  }
}

template <class Item, class Result>
HWY_FLATTEN bool scan(const void* first, void* results, const block& each, exact::leading_sum start,
                      const int* heads, bool exclusive) {
  const auto* items = static_cast<const Item*>(first);
  if (sizeof(Result) == 8 && each.period > 0) {
    scan_across_rows(items, static_cast<double*>(results), each, exclusive);
    return true;
  }
  const int count = each.count;
  alignas(64) double sums[block::most_items];
  std::int64_t doubt = 0;
  if (each.levels == 2) {
    alignas(64) double lows[block::most_items];
    const double anchor = exact::level_anchor(each.unit());
    for (int i = 0; i < count; ++i) {
      sums[i] = (static_cast<double>(items[i]) + anchor) - anchor;
      lows[i] = static_cast<double>(items[i]) - sums[i];
    }
    scan_level(sums, each, heads, 0, exclusive);
    scan_level(lows, each, heads, start.low, exclusive);
    if (sizeof(Result) == 8 && each.is_head) {
      // Both levels are exact and finite, so one addition rounds correctly.
      for (int i = 0; i < count; ++i)
        static_cast<Result*>(results)[i] = exact::nearest<Result>(sums[i] + lows[i]);
      return true;
    }
    const auto round_within = [&](double bound) {
      for (int i = 0; i < count; ++i) {
        const exact::float_pair sum = exact::two_sum(start.high, sums[i]);
        const auto rounded = exact::leading_sum{sum.high, sum.low + lows[i], bound}.round<Result>();
        sums[i] = rounded.value;
        doubt |= rounded.doubt;
      }
    };
    start.bound == 0 ? round_within(0) : round_within(start.bound);  // The first tests for no tie.
  } else if constexpr (sizeof(Result) < 8) {
    for (int i = 0; i < count; ++i) sums[i] = static_cast<double>(items[i]);
    scan_level(sums, each, heads, start.high, exclusive);
    for (int i = 0; i < (start.bound > 0 ? count : 0); ++i)
      doubt |=
          std::int64_t{std::abs(sums[i] - exact::tie_beside<Result>(sums[i])) <= 4 * start.bound};
  }
  if (doubt != 0) return false;
  for (int i = 0; i < count; ++i)
    static_cast<Result*>(results)[i] = exact::with_usual_nan(exact::nearest<Result>(sums[i]));
  return true;
}

block_loops block_loops_for(const scan_call& call) {
  block_loops found{};
  with_float_types(call,
                   [&]<class Item, class Result>() { found = {survey<Item>, scan<Item, Result>}; });
  return found;
}

}  // namespace warpwright::detail::scan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::scan::cpu {

HWY_EXPORT(block_loops_for);

block_loops choose_block_loops(const scan_call& call) {
  return HWY_DYNAMIC_DISPATCH(block_loops_for)(call);
}

}  // namespace warpwright::detail::scan::cpu
#endif

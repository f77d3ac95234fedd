#include "scan/cpu/blocks.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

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
  found.span.top += log2_up(count);
  if (found.span.top > exact::huge_exponent ||
      !exact::bit_span{found.span.low, found.unit() + log2_up(count)}.fits_f64())
    return;
  const double anchor = exact::level_anchor(found.unit());
  double high = 0;
  double low = 0;
#pragma omp simd reduction(+ : high, low)
  for (int i = 0; i < count; ++i) {
    const double leading = (static_cast<double>(items[i]) + anchor) - anchor;
    high += leading;
    low += static_cast<double>(items[i]) - leading;
  }
  found.levels = 2;
  found.sum = {high, low};
}

/// Replaces items by their running sums from `start`.
HWY_INLINE void scan_level(double* sums, int count, double start, bool exclusive) {
  four<double> carry = {};
  for (int i = 0; i < count; i += 4) {
    four<double> own;
    std::memcpy(&own, sums + i, sizeof(own));
    scan_four(own, carry, exclusive);
    own += start;
    std::memcpy(sums + i, &own, sizeof(own));
  }
}

template <class Item, class Result>
HWY_FLATTEN bool scan(const void* first, void* results, const block& each, exact::leading_sum start,
                      bool exclusive) {
  const auto* items = static_cast<const Item*>(first);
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
    scan_level(sums, count, 0, exclusive);
    scan_level(lows, count, start.low, exclusive);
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
    scan_level(sums, count, start.high, exclusive);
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

block_scanner::block_scanner(const scan_call& call)
    : call_(call), loops_(HWY_DYNAMIC_DISPATCH(block_loops_for)(call)) {
  if (call.output != dtype::f64) survey_ = reduce::cpu::choose_span_surveyor(call.input);
}

bool block_scanner::try_scan(row_range chunk, const link& chain) {
  if (!call_.task.input.contiguous() || !call_.task.output.contiguous() || !cut(chunk))
    return false;
  column_sum total;
  const auto open = std::ranges::find_if(blocks_.rbegin(), blocks_.rend(), &block::is_head);
  const bool has_head = open != blocks_.rend();
  if (!chain.is_last) {
    std::for_each(has_head ? open.base() - 1 : blocks_.begin(), blocks_.end(),
                  [&](const block& each) { add(each, total.sum, false); });
  }
  column_sum own;
  chain.turn([&] { chain.pass_on(0, own, total, has_head); });

  for (const block& each : blocks_) {
    if (each.is_head) own.sum.clear();
    add(each, own.sum, each.levels == 0 || !scan_quickly(each, own.sum.leading));
  }
  return true;
}

bool block_scanner::cut(row_range chunk) {
  constexpr std::int64_t few_items = 128;  // They take less time than setting up a panel.
  // An item in a block with no levels takes several times as long as one in a panel.
  const std::int64_t most_slow = std::max<std::int64_t>((chunk.end - chunk.begin) / 8, few_items);
  const scan_task& task = call_.task;
  const std::int64_t segments =
      task.offsets ? task.offsets.first_from(chunk.end, 0, task.offsets.count()) -
                         task.offsets.first_from(chunk.begin, 0, task.offsets.count())
                   : (chunk.end - chunk.begin) / task.row_length.value;
  if (std::min(segments * reduce::cpu::survey_step, chunk.end - chunk.begin) > most_slow)
    return false;

  blocks_.reserve((2 * segments) + 2 + ((chunk.end - chunk.begin) / block::most_items));
  std::int64_t begin = chunk.begin;
  bool is_head = false;
  const auto cut_at = [&](std::int64_t end) {
    for (; begin < end && slow_items_ <= most_slow; begin += blocks_.back().count, is_head = false)
      add_block({begin, end}, is_head);
    is_head = true;
  };
  for_each_head(task, chunk.begin, chunk.end, cut_at);
  cut_at(chunk.end);
  return slow_items_ <= most_slow;
}

void block_scanner::add_block(row_range items, bool is_head) {
  const auto left =
      static_cast<int>(std::min<std::int64_t>(items.end - items.begin, block::most_items));
  const int whole = left / reduce::cpu::survey_step * reduce::cpu::survey_step;
  block& next = blocks_.emplace_back(block{items.begin, whole > 0 ? whole : left, is_head});
  if (whole > 0 && survey_ != nullptr) {
    const reduce::cpu::span_survey seen = survey_(item_at(items.begin), whole);
    const double reach = seen.largest * whole;
    next.sum = {seen.sum, 0};
    next.span = exact::span_of_sums(
        exact::size_key(reach),
        exact::lowest_bit<float>(exact::smallness(static_cast<float>(seen.smallest)), call_.input));
    if (std::isfinite(reach) && next.span.fits_f64()) next.levels = 1;
  }
  if (whole > 0 && next.levels == 0) loops_.survey(item_at(items.begin), next);
  if (next.levels == 0) slow_items_ += next.count;
}

bool block_scanner::scan_quickly(const block& each, exact::leading_sum start) const {
  if (std::isfinite(start.high)) {
    int low = each.span.low;
    for (const double term : {start.high, start.low}) {
      const exact::float_parts parts = exact::parts_of(term);
      if (term != 0) low = std::min(low, parts.exponent + std::countr_zero(parts.significand));
    }
    // The largest of the sums that may round: whole sums, or with two levels their low parts.
    double reach = std::abs(start.high) + std::ldexp(1.0, each.span.top);
    if (each.levels == 2) {
      reach = (reach * 0x1p-53) + std::abs(start.low) + std::ldexp(each.count, each.unit());
    } else {
      start.bound += std::abs(start.low);
    }
    if (!exact::span_of_sums(exact::size_key(reach), low).fits_f64())
      start.bound += reach * 0x1p-52;
  }
  void* results = call_.task.output_data<std::byte>() + (each.begin * size_of(call_.output));
  return loops_.scan(item_at(each.begin), results, each, start, call_.task.exclusive);
}

void block_scanner::add(const block& each, exact::running_sum<double>& sum, bool writes) const {
  if (each.levels > 0 && !writes) {
    sum.add(each.sum.high);
    return sum.add(each.sum.low);
  }
  with_float_types(call_, [&]<class Item, class Result>() {
    const auto* items = static_cast<const Item*>(item_at(each.begin));
    Result* results = call_.task.output_data<Result>() + each.begin;
    const bool exclusive = call_.task.exclusive;
    for (int i = 0; i < each.count; ++i) {
      const auto item = static_cast<double>(items[i]);
      if (!exclusive) sum.add(item);
      if (writes) results[i] = sum.round<Result>();
      if (exclusive) sum.add(item);
    }
  });
  // An estimate that has drifted from the sum would leave the next blocks in doubt too.
  if (each.levels > 0) sum.tighten();
}

const void* block_scanner::item_at(std::int64_t index) const {
  return static_cast<const std::byte*>(call_.task.input.data) + (index * size_of(call_.input));
}

}  // namespace warpwright::detail::scan::cpu
#endif

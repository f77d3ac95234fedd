#include "scan/cpu/blocks.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <utility>

#include "exact/extraction.hpp"
#include "scan/cpu/exponent_table.hpp"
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

namespace {
bool is_wide(const block& each) { return each.error > 0; }
}  // namespace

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
  if (!chain.is_last) add({has_head ? open.base() - 1 : blocks_.begin(), blocks_.end()}, total);
  column_sum own;
  chain.turn([&] { chain.pass_on(0, own, total, has_head); });

  if (call_.task.input.data == call_.task.output.data && std::ranges::any_of(blocks_, is_wide)) {
    const auto* first = static_cast<const std::byte*>(item_at(chunk.begin));
    copy_.assign(first, first + ((chunk.end - chunk.begin) * size_of(call_.input)));
  }
  // The exact sum is kept up to `added`. It stops at a wide block, until a result is in doubt.
  auto added = blocks_.begin();
  exact::leading_sum estimate = own.sum.leading;
  for (auto each = added; each != blocks_.end(); ++each) {
    if (each->is_head) {
      own.sum.clear();
      estimate = {};
      added = each;
    }
    if (each->levels == 0 || !scan_quickly(*each, estimate)) {
      add({added, each}, own);
      add_items(*each, own.sum, true);
    } else if (each->has_several_segments()) {
      continue;
    } else if (added == each && !is_wide(*each)) {
      add({added, each + 1}, own);
    } else {
      estimate.add(each->sum.high);
      estimate.add(each->sum.low);
      estimate.bound += each->error;
      continue;
    }
    added = each + 1;
    estimate = own.sum.leading;
  }
  return true;
}

bool block_scanner::cut(row_range chunk) {
  constexpr std::int64_t few_items = 128;  // They take less time than setting up a panel.
  // An item in a block with no levels takes several times as long as one in a panel.
  most_slow_ = std::max<std::int64_t>((chunk.end - chunk.begin) / 8, few_items);
  blocks_.reserve(2 + (4 * (chunk.end - chunk.begin) / block::most_items));
  const std::int64_t length = call_.task.row_length.value;
  const int longest = call_.output == dtype::f64 ? block::most_items : block::most_period;
  const bool has_rows = !call_.task.offsets && length <= longest &&
                        chunk.end - chunk.begin >= few_items + ((block::rows_at_once + 1) * length);
  has_rows ? cut_rows(chunk, static_cast<int>(length)) : cut_segments(chunk);
  return slow_items_ <= most_slow_;
}

void block_scanner::cut_rows(row_range chunk, int length) {
  const int group = block::rows_at_once * length;
  const int step = std::max(block::most_items / group, 1) * group;
  heads_.resize(call_.output == dtype::f64 ? 0 : step);
  for (int i = 0, place = 0; i < std::ssize(heads_);
       ++i, place = place + 1 < length ? place + 1 : 0)
    heads_[i] = place;
  auto begin = round_up<std::int64_t>(chunk.begin, length);
  add_parts({chunk.begin, begin}, false);
  for (int count = 0; chunk.end - begin >= group; begin += count) {
    count = static_cast<int>(std::min<std::int64_t>(chunk.end - begin, step)) / group * group;
    add_surveyed({.begin = begin, .count = count, .is_head = true, .period = length}, chunk.end);
  }
  listed_heads_ = static_cast<int>(heads_.size());
  cut_segments({begin, chunk.end});
}

void block_scanner::cut_segments(row_range chunk) {
  // Whole segments are gathered from `begin` on. The one from `open` on has yet to end.
  std::int64_t begin = chunk.begin;
  std::int64_t open = chunk.begin;
  bool is_head = false;
  for_each_head(call_.task, chunk.begin, chunk.end, [&](std::int64_t head) {
    if (head - begin > block::most_items || !is_head) [[unlikely]] {
      add_whole_segments({begin, open}, chunk.end);
      begin = open;
      if (head - open > block::most_items || !is_head) {
        add_parts({open, head}, is_head);
        begin = open = head;
      }
      is_head = true;
    }
    if (open > begin) heads_.push_back(static_cast<int>(open - begin));
    open = head;
  });
  add_whole_segments({begin, open}, chunk.end);
  add_parts({open, chunk.end}, is_head);
}

void block_scanner::add_parts(row_range items, bool is_head) {
  // After so many wide items, a segment's sum is usually far larger than a wide block's error.
  constexpr int slow_start = 64;
  for (; items.begin < items.end && slow_items_ <= most_slow_; is_head = false) {
    const auto left =
        static_cast<int>(std::min<std::int64_t>(items.end - items.begin, block::most_items));
    const int whole = left / reduce::cpu::survey_step * reduce::cpu::survey_step;
    block& next = blocks_.emplace_back(block{items.begin, whole > 0 ? whole : left, is_head});
    survey(next, whole);
    const int finite = finite_items(next);
    if (finite == 0) {
      next.count = static_cast<int>(items.end - items.begin);
      next.is_infinite = true;
      return;
    }
    if (finite < next.count) {
      next = block{items.begin, finite, is_head};
      survey(next, 0);
    }
    if (next.levels == 0 && is_head) next.count = std::min(next.count, slow_start);
    if (next.levels == 0) slow_items_ += next.count;
    items.begin += next.count;
  }
}

void block_scanner::add_whole_segments(row_range items, std::int64_t chunk_end) {
  const auto count = static_cast<int>(items.end - items.begin);
  const int first_head = std::exchange(listed_heads_, static_cast<int>(heads_.size()));
  add_surveyed({items.begin, count, true, first_head, listed_heads_ - first_head}, chunk_end);
}

void block_scanner::add_surveyed(const block& whole_segments, std::int64_t chunk_end) {
  const int count = whole_segments.count;
  if (count == 0 || slow_items_ > most_slow_) return;
  // Their sum is not needed, so the survey may take in a few more items.
  const int more = round_up(count, reduce::cpu::survey_step);
  block& next = blocks_.emplace_back(whole_segments);
  survey(next, next.begin + more <= chunk_end ? more : 0);
  if (next.levels == 0) slow_items_ += count;
}

/// One level is tried on `surveyed` items, unless that is 0.
void block_scanner::survey(block& each, int surveyed) {
  if (surveyed > 0 && survey_ != nullptr) {
    const reduce::cpu::span_survey seen = survey_(item_at(each.begin), surveyed);
    const double reach = seen.largest * surveyed;
    each.sum = {seen.sum, 0};
    each.span = exact::span_of_sums(
        exact::size_key(reach),
        exact::lowest_bit<float>(exact::smallness(static_cast<float>(seen.smallest)), call_.input));
    if (std::isfinite(reach) && each.span.fits_f64()) each.levels = 1;
  }
  // A few items are added sooner one by one, but that needs the exact sum before them.
  if (each.levels == 0 && (each.count >= reduce::cpu::survey_step || !each.is_head))
    loops_.survey(item_at(each.begin), each);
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
      start.bound += each.error;
    } else {
      start.bound += std::abs(start.low);
    }
    if (!exact::span_of_sums(exact::size_key(reach), low).fits_f64())
      start.bound += reach * 0x1p-52;
  }
  void* results = call_.task.output_data<std::byte>() + (each.begin * size_of(call_.output));
  return loops_.scan(item_at(each.begin), results, each, start, heads_.data() + each.first_head,
                     call_.task.exclusive);
}

void block_scanner::add(std::span<const block> blocks, column_sum& total) const {
  std::unique_ptr<exponent_table> table;
  for (const block& each : blocks) {
    if (each.levels == 0) {
      add_items(each, total.sum, false);
    } else if (is_wide(each)) {
      if (!table) table = std::make_unique<exponent_table>(total.rest);
      with_float_types(call_, [&]<class Item, class Result>() {
        table->add(static_cast<const Item*>(item_at(each.begin)), each.count);
      });
    } else {
      total.sum.add(each.sum.high);
      total.sum.add(each.sum.low);
    }
  }
  if (!table) return;
  table->finish();
  total.sum.tighten();
}

void block_scanner::add_items(const block& each, exact::running_sum<double>& sum,
                              bool writes) const {
  if (each.is_infinite) return add_infinite_items(each, sum, writes);
  with_float_types(call_, [&]<class Item, class Result>() {
    const auto* items = static_cast<const Item*>(item_at(each.begin));
    Result* results = call_.task.output_data<Result>() + each.begin;
    const bool exclusive = call_.task.exclusive;
    for (int i = 0, head = 0; i < each.count; ++i) {
      if (each.period > 0 && i % each.period == 0) sum.clear();
      if (head < each.head_count && i == heads_[each.first_head + head]) {
        sum.clear();
        ++head;
      }
      const auto item = static_cast<double>(items[i]);
      if (!exclusive) sum.add(item);
      if (writes) results[i] = sum.round<Result>();
      if (exclusive) sum.add(item);
    }
  });
  // An estimate that has drifted from the sum would leave the next blocks in doubt too.
  if (each.levels > 0) sum.tighten();
}

void block_scanner::add_infinite_items(const block& each, exact::running_sum<double>& sum,
                                       bool writes) const {
  with_float_types(call_, [&]<class Item, class Result>() {
    const auto* items = static_cast<const Item*>(item_at(each.begin));
    Result* results = call_.task.output_data<Result>() + each.begin;
    for (int i = 0; i < each.count;) {
      const auto item = static_cast<double>(items[i]);
      const bool skips = call_.task.exclusive;
      if (writes && skips) results[i] = sum.round<Result>();
      sum.add(item);
      // Only a NaN or the opposite infinity changes an infinite sum, and nothing changes a NaN.
      const auto total = sum.round<double>();
      const auto changes = [total](Item next) {
        return std::isnan(total + static_cast<double>(next));
      };
      const Item* const end = items + each.count;
      const auto next = static_cast<int>(
          (std::isnan(total) ? end : std::find_if(items + i + 1, end, changes)) - items);
      if (writes) std::fill(results + i + (skips ? 1 : 0), results + next, sum.round<Result>());
      i = next;
    }
  });
}

/// The items of a surveyed block that come before its first NaN or infinity.
int block_scanner::finite_items(const block& each) const {
  if (each.levels > 0 || each.span.top <= exact::huge_exponent) return each.count;
  int finite = 0;
  with_float_types(call_, [&]<class Item, class Result>() {
    const auto* items = static_cast<const Item*>(item_at(each.begin));
    while (finite < each.count && std::isfinite(static_cast<double>(items[finite]))) ++finite;
  });
  return finite;
}

const void* block_scanner::item_at(std::int64_t index) const {
  const std::size_t item_bytes = size_of(call_.input);
  if (!copy_.empty()) return &copy_[(index - blocks_.front().begin) * item_bytes];
  return static_cast<const std::byte*>(call_.task.input.data) + (index * item_bytes);
}

}  // namespace warpwright::detail::scan::cpu
#endif

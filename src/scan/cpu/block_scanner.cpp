// Cuts a chunk into blocks, and keeps the exact sum that runs through them.

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <utility>

#include "scan/cpu/blocks.hpp"
#include "scan/cpu/exponent_table.hpp"

namespace warpwright::detail::scan::cpu {
namespace {
bool is_wide(const block& each) { return each.error > 0; }
}  // namespace

block_scanner::block_scanner(const scan_call& call)
    : call_(call), loops_(choose_block_loops(call)) {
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

#include "sort/cpu/presorted.hpp"

#include <algorithm>
#include <cstring>

#include "sort/cpu/codes.hpp"
#include "sort/cpu/places.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sort/cpu/presorted.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::sort::cpu::HWY_NAMESPACE {

/// A batch's codes stay in L1.
constexpr int batch_steps = 512;

template <class Key>
int mark_falls_of(const void* any_order, bool bare, const void* any_keys, int steps,
                  std::uint8_t* falls) {
  const key_order<Key> order = *static_cast<const key_order<Key>*>(any_order);
  const auto* keys = static_cast<const Key*>(any_keys);
  Key codes[batch_steps + 1];
  with_quickest_code(order, bare, [&](auto code_of) HWY_ATTR {
#pragma omp simd
    for (int i = 0; i <= steps; ++i) codes[i] = code_of(keys[i]);
  });
  Key total = 0;
#pragma omp simd reduction(| : total)
  for (int i = 0; i < steps; ++i) total |= codes[i + 1] < codes[i] ? 1 : 0;
  if (total == 0) return 0;
  int count = 0;
#pragma omp simd reduction(+ : count)
  for (int i = 0; i < steps; ++i) {
    falls[i] = codes[i + 1] < codes[i] ? 1 : 0;
    count += falls[i];
  }
  return count;
}

/// Counts the steps from a key to the next that fall. Unless there are none, it marks each step.
int mark_falls(int key_bytes, const void* order, bool bare, const void* keys, int steps,
               std::uint8_t* falls) {
  switch (key_bytes) {
    case 1: return mark_falls_of<std::uint8_t>(order, bare, keys, steps, falls);
    case 2: return mark_falls_of<std::uint16_t>(order, bare, keys, steps, falls);
    case 4: return mark_falls_of<std::uint32_t>(order, bare, keys, steps, falls);
    default: return mark_falls_of<std::uint64_t>(order, bare, keys, steps, falls);
  }
}

}  // namespace warpwright::detail::sort::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::sort::cpu {

using HWY_NAMESPACE::batch_steps;
using std::int64_t;

HWY_EXPORT(mark_falls);

template <class Key>
bool presorted_order<Key>::find(const Key* keys, int64_t count, int64_t most_strays) {
  // The first batch is short, since it is all that keys in no order pay for.
  constexpr int first_steps = 32;
  keys_ = keys;
  kept_.clear();
  strays_.clear();
  if (count <= few_keys) return is_one_short_run(static_cast<int>(count));
  int64_t run = 0;
  std::uint8_t falls[batch_steps];
  for (int64_t first = 0; first + 1 < count;) {
    const auto steps = static_cast<int>(
        std::min<int64_t>(first == 0 ? first_steps : batch_steps, count - 1 - first));
    const int fallen =
        HWY_DYNAMIC_DISPATCH(mark_falls)(sizeof(Key), &order_, bare_, keys + first, steps, falls);
    if (first == 0) falls_ = 2 * fallen > steps;
    const int breaks = falls_ ? steps - fallen : fallen;
    if (first == 0 && 2 * breaks > std::min<int64_t>(steps / 3, most_strays)) return false;
    if (falls_ && fallen == 0) return false;
    const std::uint8_t* next = falls;
    for (int i = 0; i < breaks; ++i) {
      next = 1 + static_cast<const std::uint8_t*>(
                     std::memchr(next, falls_ ? 0 : 1, falls + steps - next));
      const int64_t end = first + (next - falls);
      add_run(std::exchange(run, end), end, most_strays);
    }
    first += steps;
    // Keys that stray too often at first are unlikely to find their order again.
    if (std::ssize(strays_) > std::min(most_strays, (first / 8) + first_steps)) return false;
  }
  add_run(run, count, most_strays);
  if (std::ssize(strays_) > most_strays) return false;
  if (!strays_.empty()) merge_strays();
  return true;
}

template <class Key>
auto presorted_order<Key>::rank_at(int64_t place) const -> rank {
  const Key code = bare_ ? order_.encode(keys_[place]) : order_.rank_code(keys_[place]);
  return falls_ ? rank(~code, ~place) : rank(code, place);
}

/// So few keys are sorted faster than strays are merged, and a batch would be a large share of
/// their time.
template <class Key>
bool presorted_order<Key>::is_one_short_run(int count) {
  // One in 60 segments of random keys keeps its trend for so many steps.
  constexpr int first_steps = 4;
  int fallen = 0;
  with_quickest_code(order_, bare_, [&, keys = keys_](auto code_of) {
    Key last = code_of(keys[0]);
    const auto step_to = [&](int place) {
      const Key code = code_of(keys[place]);
      fallen += code < std::exchange(last, code) ? 1 : 0;
    };
    for (int i = 1; i <= first_steps; ++i) step_to(i);
    if (fallen % first_steps != 0) return;
    for (int i = first_steps + 1; i < count; ++i) step_to(i);
  });
  falls_ = fallen > 0;
  kept_.push_back({0, count});
  return fallen == 0 || fallen == count - 1;
}

template <class Key>
void presorted_order<Key>::add_run(int64_t first, int64_t end, int64_t most_strays) {
  for (; first < end && !kept_.empty() && std::ssize(strays_) <= most_strays; ++first) {
    stretch& latest = kept_.back();
    const rank last = rank_at(latest.first + latest.count - 1);
    const rank next = rank_at(first);
    if (last < next) break;
    strays_.push_back(last);
    strays_.push_back(next);
    if (--latest.count == 0) kept_.pop_back();
  }
  if (first < end) kept_.push_back({first, end - first});
}

template <class Key>
void presorted_order<Key>::merge_strays() {
  std::ranges::sort(strays_);
  merged_.clear();
  auto stray = strays_.begin();
  const auto take_stray = [&] {
    merged_.push_back({falls_ ? ~stray->second : stray->second, 1});
    ++stray;
  };
  for (auto [first, count] : kept_) {
    const int64_t end = first + count;
    for (const rank last = rank_at(end - 1); stray != strays_.end() && *stray < last;
         take_stray()) {
      int64_t after = first;
      for (int64_t left = end - 1 - first; left > 0; left /= 2)
        after += rank_at(after + ((left - 1) / 2)) < *stray ? (left + 1) / 2 : 0;
      if (after > first) merged_.push_back({first, after - first});
      first = after;
    }
    merged_.push_back({first, end - first});
  }
  while (stray != strays_.end()) take_stray();
}

template class presorted_order<std::uint8_t>;
template class presorted_order<std::uint16_t>;
template class presorted_order<std::uint32_t>;
template class presorted_order<std::uint64_t>;

}  // namespace warpwright::detail::sort::cpu
#endif

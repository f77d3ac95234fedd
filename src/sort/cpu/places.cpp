// Sorts a few keys without a branch on any: each lane counts the keys that go before its own.

#include "sort/cpu/places.hpp"

#include <algorithm>
#include <limits>

#include "sort/cpu/codes.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sort/cpu/places.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::sort::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Up to this many keys, scalar comparisons finish sooner than a vector load of codes that were
/// just stored one by one.
constexpr int scalar_keys = 4;

template <class Code>
void count_earlier(const Code* codes, int count, Code* places) {
  if (count <= scalar_keys) {
    for (int i = 0; i < count; ++i) {
      Code place = 0;
      for (int j = 0; j < i; ++j) place += codes[j] <= codes[i] ? 1 : 0;
      for (int j = i + 1; j < count; ++j) place += codes[j] < codes[i] ? 1 : 0;
      places[i] = place;
    }
    return;
  }
  const hn::CappedTag<Code, few_keys> tag;
  const auto lanes = static_cast<int>(hn::Lanes(tag));
  for (int first = 0; first < count; first += lanes) {
    const auto own = hn::LoadU(tag, codes + first);
    const auto indices = hn::Iota(tag, first);
    // A true comparison is -1. Keys from before this vector count until they are found greater.
    auto place = hn::Set(tag, first);
    int other = 0;
    for (; other < first; ++other)
      place = hn::Add(place, hn::VecFromMask(tag, hn::Lt(own, hn::Set(tag, codes[other]))));
    for (; other < std::min(first + lanes, count); ++other) {
      const auto code = hn::Set(tag, codes[other]);
      const auto earlier_twin = hn::And(hn::Eq(code, own), hn::Lt(hn::Set(tag, other), indices));
      place = hn::Sub(place, hn::VecFromMask(tag, hn::Or(hn::Lt(code, own), earlier_twin)));
    }
    for (; other < count; ++other)
      place = hn::Sub(place, hn::VecFromMask(tag, hn::Lt(hn::Set(tag, codes[other]), own)));
    hn::StoreU(place, tag, places + first);
  }
}

void narrow_places(const std::int32_t* codes, int count, std::int32_t* places) {
  count_earlier(codes, count, places);
}

void wide_places(const std::int64_t* codes, int count, std::int64_t* places) {
  count_earlier(codes, count, places);
}

/// Each lane holds a key, and compares it with the keys at each distance on both sides. The key
/// moves up for each lesser key after it in its segment, and down for each greater key before it.
template <class Key>
void count_neighbours(const void* any_order, bool bare, const void* any_keys, void* any_batch) {
  using code = lane_for<Key>;
  using segments = short_segments<Key>;
  segments& batch = *static_cast<segments*>(any_batch);
  const auto* keys = static_cast<const Key*>(any_keys);
  const int count = batch.count;
  const int longest = batch.longest;
  const hn::CappedTag<code, few_keys> tag;
  const auto lanes = static_cast<int>(hn::Lanes(tag));

  HWY_ALIGN code padded[segments::most_length + segments::room];
  code* const codes = padded + segments::most_length;
  std::fill_n(padded, segments::most_length, 0);
  std::fill_n(codes + count, segments::most_length + lanes, 0);
  std::fill_n(batch.starts + count, segments::most_length + lanes, count);
  const key_order<Key> order = *static_cast<const key_order<Key>*>(any_order);
  with_quickest_code(order, bare, [&](auto code_of) HWY_ATTR {
#pragma omp simd
    for (int i = 0; i < count; ++i)
      codes[i] = static_cast<code>(code_of(keys[i])) ^ std::numeric_limits<code>::min();
  });

  const auto lane_numbers = hn::Iota(tag, 0);
  for (int first = 0; first < count; first += lanes) {
    const auto own = hn::LoadU(tag, codes + first);
    const auto start = hn::LoadU(tag, batch.starts + first);
    auto place = hn::Add(lane_numbers, hn::Set(tag, first));
    const auto keys_before = hn::Sub(place, start);
    for (int gap = 1; gap < longest; ++gap) {
      const auto up = hn::And(hn::Lt(hn::LoadU(tag, codes + first + gap), own),
                              hn::Eq(hn::LoadU(tag, batch.starts + first + gap), start));
      const auto down = hn::And(hn::Lt(own, hn::LoadU(tag, codes + first - gap)),
                                hn::Lt(hn::Set(tag, gap - 1), keys_before));
      place = hn::Add(place, hn::Sub(hn::VecFromMask(tag, down), hn::VecFromMask(tag, up)));
    }
    hn::StoreU(place, tag, batch.places + first);
  }
}

void places_in_segments(int key_bytes, const void* order, bool bare, const void* keys,
                        void* batch) {
  switch (key_bytes) {
    case 1: return count_neighbours<std::uint8_t>(order, bare, keys, batch);
    case 2: return count_neighbours<std::uint16_t>(order, bare, keys, batch);
    case 4: return count_neighbours<std::uint32_t>(order, bare, keys, batch);
    default: return count_neighbours<std::uint64_t>(order, bare, keys, batch);
  }
}

}  // namespace warpwright::detail::sort::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::sort::cpu {

HWY_EXPORT(narrow_places);
HWY_EXPORT(wide_places);
HWY_EXPORT(places_in_segments);

void find_places(const std::int32_t (&codes)[few_keys], int count,
                 std::int32_t (&places)[few_keys]) {
  HWY_DYNAMIC_DISPATCH(narrow_places)(codes, count, places);
}

void find_places(const std::int64_t (&codes)[few_keys], int count,
                 std::int64_t (&places)[few_keys]) {
  HWY_DYNAMIC_DISPATCH(wide_places)(codes, count, places);
}

template <class Key>
void short_segments<Key>::find_places(const key_order<Key>& order, bool bare, const Key* keys) {
  HWY_DYNAMIC_DISPATCH(places_in_segments)(sizeof(Key), &order, bare, keys, this);
}

template struct short_segments<std::uint8_t>;
template struct short_segments<std::uint16_t>;
template struct short_segments<std::uint32_t>;
template struct short_segments<std::uint64_t>;

}  // namespace warpwright::detail::sort::cpu
#endif

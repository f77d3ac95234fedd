// Sorts a few keys without a branch on any: each lane counts the keys that go before its own.

#include "sort/cpu/places.hpp"

#include <algorithm>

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

}  // namespace warpwright::detail::sort::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::sort::cpu {

HWY_EXPORT(narrow_places);
HWY_EXPORT(wide_places);

void find_places(const std::int32_t (&codes)[few_keys], int count,
                 std::int32_t (&places)[few_keys]) {
  HWY_DYNAMIC_DISPATCH(narrow_places)(codes, count, places);
}

void find_places(const std::int64_t (&codes)[few_keys], int count,
                 std::int64_t (&places)[few_keys]) {
  HWY_DYNAMIC_DISPATCH(wide_places)(codes, count, places);
}

}  // namespace warpwright::detail::sort::cpu
#endif

#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <array>
#include <cstdint>
#include <vector>

// Drawing cases inside `rc::check`.

namespace warpwright::testing {

/// Uniform on [low, high].
template <class T>
T between(T low, T high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<T>(low, high + 1));
}

template <class Items>
auto any_of(const Items& items) {
  return items[between<std::size_t>(0, items.size() - 1)];
}

inline void require(const ::testing::AssertionResult& result) {
  if (!result) RC_FAIL(result.message());
}

/// Segment lengths in stretches of unlike scale, with about `items` at most in each stretch.
inline std::vector<std::int64_t> any_lengths(std::int64_t items) {
  std::vector<std::int64_t> lengths;
  for (int stretches = between(1, 4); stretches > 0; --stretches) {
    const std::int64_t most =
        std::min<std::int64_t>(any_of(std::array{0, 2, 40, 300, 3000, 40000}), items);
    for (auto count =
             between<std::int64_t>(1, std::min<std::int64_t>(50, (items / (most + 1)) + 1));
         count > 0; --count) {
      lengths.push_back(between<std::int64_t>(0, most));
    }
  }
  return lengths;
}

}  // namespace warpwright::testing

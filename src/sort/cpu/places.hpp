#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <warpwright/detail/core/key_order.hpp>

namespace warpwright::detail::sort::cpu {

/// Up to here, comparing every key with every other is quicker than a pass over every bucket.
inline constexpr int few_keys = 64;

/// Finds the place in a stable sort of each of the first `count` codes. Codes are signed, as vector
/// comparisons are. The code works on whole vectors, so entries from `count` on mean nothing in
/// either array.
void find_places(const std::int32_t (&codes)[few_keys], int count,
                 std::int32_t (&places)[few_keys]);
void find_places(const std::int64_t (&codes)[few_keys], int count,
                 std::int64_t (&places)[few_keys]);

/// A signed word as wide as the lanes in which keys are compared.
template <class Key>
using lane_for = std::conditional_t<sizeof(Key) == 8, std::int64_t, std::int32_t>;

/// Neighbouring segments that are each too short to fill vectors, and so are sorted together.
template <class Key>
struct short_segments {
  /// Longer segments are quicker alone, since each key here meets twice the keys of a segment.
  static constexpr int most_length = 16;
  /// Fewer segments do not repay the setting up.
  static constexpr int least_segments = 3;
  /// The arrays of so many keys stay in L1.
  static constexpr int most_keys = 512;
  /// Room to read a segment and a vector past the last key.
  static constexpr int room = most_keys + most_length + few_keys;

  int count = 0;
  int longest = 0;
  /// Where each key's segment starts. Like `places`, it counts from the first segment's start.
  alignas(64) lane_for<Key> starts[room];
  alignas(64) lane_for<Key> places[room];

  bool has_room_for(std::int64_t length) const {
    return length <= most_length && count + length <= most_keys;
  }
  void add(int length) {
    // A fill of constant length needs no branch, and the next segment overwrites the excess.
    std::fill_n(starts + count, most_length, count);
    count += length;
    longest = std::max(longest, length);
  }

  /// Finds each key's place in a stable sort of its segment. Bare keys are ordered by all their
  /// bits, and others as NumPy orders them.
  void find_places(const key_order<Key>& order, bool bare, const Key* keys);
};

}  // namespace warpwright::detail::sort::cpu

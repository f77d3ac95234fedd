#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "reference/generate.hpp"
#include "reference/sort.hpp"
#include "tests/support/device_test.hpp"
#include "tests/support/guarded.hpp"

namespace warpwright::testing {

using reference::dense_array;
using reference::distribution;
using reference::key_pattern;

enum class sort_form : std::uint8_t { keys, pairs, indices };

inline constexpr std::array all_sort_forms{sort_form::keys, sort_form::pairs, sort_form::indices};

struct sort_case {
  sort_form form = sort_form::keys;
  sort_options options = {};
  /// A value's size. An index has 4 bytes if this is 4, and else 8.
  int value_bytes = 4;
  bool in_place = false;
  /// How far past a 256-byte boundary the keys start, in items, and the input values, in bytes.
  int misalignment = 0;
  /// At most one of these three.
  std::optional<std::vector<std::int64_t>> lengths = std::nullopt;
  std::optional<std::int64_t> row_length = std::nullopt;
  std::optional<std::int32_t> live = std::nullopt;
};

/// Every byte of every output is the reference's, and nothing else has changed.
::testing::AssertionResult sorts_right(const context& ctx, const dense_array& keys,
                                       const sort_case& each);

/// Random bits, with zeros, infinities, NaNs of both signs and extremes among them, many times
/// each.
dense_array awkward_keys(dtype type, std::int64_t count, std::uint64_t seed = 1);

}  // namespace warpwright::testing

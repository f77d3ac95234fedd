#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace warpwright::reference {

/// A way to draw the lengths of segments.
struct segment_shape {
  enum class kind : std::uint8_t {
    fixed,
    uniform,  ///< From 0 to `length`.
    pareto,   ///< Shape 1.1, from 1.
    one_huge  ///< Fixed, but for one in the middle that has half the items.
  };

  kind lengths;
  std::int64_t length = 0;

  std::string name() const;

  /// Offsets from 0 that stop at `items` or after `segments`, whichever comes first.
  std::vector<std::int64_t> offsets(std::int64_t items, std::int64_t segments = INT64_MAX) const;
};

/// The 13 shapes of the speed tables.
std::vector<segment_shape> standard_shapes();

}  // namespace warpwright::reference

#pragma once

#include <array>
#include <cstdint>

#include "softmax/call.hpp"

// A panel is some rows of lanes in L1. Either each lane has a slice, or all the lanes share one.
// Lanes are padded with -infinity, which changes no result.

namespace warpwright::detail::softmax {

inline constexpr int lanes = 16;

enum class arrangement : std::uint8_t {
  flat,  ///< A slice's items fill one row after another.
  lane,  ///< They go down one lane.
  rows,  ///< Each is the first of a row of neighbours.
};

/// `count` items of an array, which are `stride` apart.
struct stretch {
  std::int64_t offset;
  std::int64_t stride;
  int count;
  arrangement shape;
};

template <class Float>
class panel_steps {
 public:
  using row = std::array<Float, lanes>;

  panel_steps() = default;
  panel_steps(const panel_steps&) = delete;
  panel_steps& operator=(const panel_steps&) = delete;
  virtual ~panel_steps() = default;

  virtual void load(const stretch& part, Float* to) const = 0;
  virtual void store(const stretch& part, Float* from) const = 0;
  /// Finds each lane's peaks.
  virtual void see(const row* rows, int count, peaks<Float>* tops) const = 0;
  /// Adds to each lane's sum. For `softmax`, the exponentials replace the items.
  virtual void exponentiate(row* rows, int count, const row& origins, uint128* sums) const = 0;
  /// Gives the members of a `normaliser`.
  virtual double prepare(const peaks<Float>& top, uint128 sum, Float& first, Float& second) const = 0;
  virtual void normalise(row* rows, int count, const row& firsts, const row& seconds) const = 0;
};

/// Shares the slices among the context's threads.
template <class Float>
void run_panels(const context& ctx, const softmax_call& call, const panel_steps<Float>& steps);

}  // namespace warpwright::detail::softmax

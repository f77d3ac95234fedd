#pragma once

#include <array>
#include <cstdint>

#include "softmax/call.hpp"

// A panel is some rows of lanes in L1. Either each lane has a slice, or all the lanes share one.
// Lanes are padded with -infinity, which changes no result.

namespace warpwright::detail::softmax {

inline constexpr int lanes = 16;

enum class arrangement : std::uint8_t {
  flat,   ///< One slice's items fill one row after another.
  apart,  ///< Each slice goes down a lane.
  rows,   ///< So they do, and they are neighbours of one length.
};

/// Where a panel's items lie in an array: those from index `first` of some slices.
struct panel_source {
  arrangement shape;
  int slices;
  /// Each slice's offset and length.
  const std::int64_t* starts;
  const std::int64_t* lengths;
  std::int64_t stride;
  std::int64_t first;
  /// No slice has more items in the panel.
  int depth;
};

/// The `peaks` of each lane.
template <class Float>
struct lane_peaks {
  std::array<Float, lanes> firsts;
  std::array<Float, lanes> seconds;
  std::array<bits_of<Float>, lanes> nans{};

  lane_peaks() {  // NOLINT(cppcoreguidelines-pro-type-member-init)
    firsts.fill(peaks<Float>::lowest);
    seconds.fill(peaks<Float>::lowest);
  }

  peaks<Float> operator[](int lane) const { return {firsts[lane], seconds[lane], nans[lane] != 0}; }

  void set(int lane, const peaks<Float>& top) {
    firsts[lane] = top.first;
    seconds[lane] = top.second;
    nans[lane] = top.has_nan;
  }
};

/// The members of each lane's `normaliser`.
template <class Float>
struct lane_normalisers {
  std::array<Float, lanes> firsts;
  std::array<Float, lanes> seconds;
  std::array<double, lanes> logsumexps;
};

template <class Float>
class panel_steps {
 public:
  using row = std::array<Float, lanes>;

  panel_steps() = default;
  panel_steps(const panel_steps&) = delete;
  panel_steps& operator=(const panel_steps&) = delete;
  virtual ~panel_steps() = default;

  /// Both may use the rows up to the next multiple of `lanes`.
  virtual void load(const panel_source& source, row* rows) const = 0;
  virtual void store(const panel_source& source, const row* rows) const = 0;
  /// Adds to each lane's peaks.
  virtual void see(const row* rows, int count, lane_peaks<Float>& tops) const = 0;
  /// Adds to each lane's sum. For `softmax`, the exponentials replace the items.
  virtual void exponentiate(row* rows, int count, const row& origins, uint128* sums) const = 0;
  /// The lanes from `count` on get copies of the first.
  virtual void prepare(const lane_peaks<Float>& tops, const uint128* sums, int count,
                       lane_normalisers<Float>& found) const = 0;
  virtual void normalise(row* rows, int count, const lane_normalisers<Float>& by) const = 0;
};

/// Shares the slices among the context's threads.
template <class Float>
void run_panels(const context& ctx, const softmax_call& call, const panel_steps<Float>& steps);

}  // namespace warpwright::detail::softmax

#pragma once

#include <cmath>
#include <cstdint>

#include <warpwright/host_device.hpp>

// Reducers such as a user would write, for both our kernels and the peers.

namespace warpwright::cli::bench {

template <int Axes>
struct point {
  float at[Axes];
};

template <int Axes>
struct box {
  float low[Axes];
  float high[Axes];
};

template <int Axes>
struct bounding_box {
  using item = point<Axes>;
  static constexpr bool commutative = true;

  WARPWRIGHT_HOST_DEVICE box<Axes> identity() const { return spanning(INFINITY, -INFINITY); }

  WARPWRIGHT_HOST_DEVICE box<Axes> lift(const item& where) const {
    box<Axes> alone{};
    for (int i = 0; i < Axes; ++i) alone.low[i] = alone.high[i] = where.at[i];
    return alone;
  }

  WARPWRIGHT_HOST_DEVICE box<Axes> combine(box<Axes> a, const box<Axes>& b) const {
    for (int i = 0; i < Axes; ++i) {
      a.low[i] = b.low[i] < a.low[i] ? b.low[i] : a.low[i];
      a.high[i] = b.high[i] > a.high[i] ? b.high[i] : a.high[i];
    }
    return a;
  }

  WARPWRIGHT_HOST_DEVICE box<Axes> finish(const box<Axes>& total) const { return total; }

 private:
  WARPWRIGHT_HOST_DEVICE static box<Axes> spanning(float low, float high) {
    box<Axes> result{};
    for (int i = 0; i < Axes; ++i) {
      result.low[i] = low;
      result.high[i] = high;
    }
    return result;
  }
};

/// A polynomial hash modulo 2^32: associative, and changed by any change of order.
struct rolling_hash {
  using item = std::uint32_t;

  struct state {
    std::uint32_t hash;
    std::uint32_t scale;
  };

  WARPWRIGHT_HOST_DEVICE state identity() const { return {0, 1}; }
  WARPWRIGHT_HOST_DEVICE state lift(item word) const { return {word, 0x01000193}; }
  WARPWRIGHT_HOST_DEVICE state combine(state a, state b) const {
    return {(a.hash * b.scale) + b.hash, a.scale * b.scale};
  }
  WARPWRIGHT_HOST_DEVICE state finish(state total) const { return total; }
};

}  // namespace warpwright::cli::bench

#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <iterator>

#include "reference/generate.hpp"

namespace warpwright::cli::verify {

/// Random choices that follow from a seed, the same with any standard library.
class draw {
 public:
  explicit draw(std::uint64_t seed) : seed_(seed) {}

  std::uint64_t bits() { return reference::random_bits(seed_, drawn_++); }
  /// Both ends are possible.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool one_in(int chances) { return between(1, chances) == 1; }

  template <class Items>
  auto any_of(const Items& items) {
    return *std::next(std::begin(items), between(0, std::ssize(items) - 1));
  }
  template <class Item>
  Item any_of(std::initializer_list<Item> items) {
    return any_of<std::initializer_list<Item>>(items);
  }

  /// From 0 to `most`, with each scale as likely as another, and often next to a power of two.
  std::int64_t size(std::int64_t most) {
    const std::int64_t power = std::int64_t{1}
                               << between(0, std::ilogb(std::max<std::int64_t>(most, 1)));
    return std::min(most, one_in(3) ? power + between(-1, 1) : between(power, 2 * power));
  }

 private:
  std::uint64_t seed_;
  std::uint64_t drawn_ = 0;
};

}  // namespace warpwright::cli::verify

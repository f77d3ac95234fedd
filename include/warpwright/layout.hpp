#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include <warpwright/detail/core/api.hpp>

namespace warpwright {

/// An array's shape, and its strides in items. Strides may be negative or zero.
class layout {
 public:
  static constexpr int max_rank = 8;
  /// The most items that an array may hold or span, so that byte offsets fit in 64 bits.
  static constexpr std::int64_t max_size = std::int64_t{1} << 56;

  /// A 0-d array: one item.
  layout() = default;

  /// `count` items side by side.
  layout(std::int64_t count) : layout({count}) {}

  /// Row-major, with no gaps.
  WARPWRIGHT_API layout(std::span<const std::int64_t> shape);
  layout(std::initializer_list<std::int64_t> shape) : layout(std::span(shape)) {}

  WARPWRIGHT_API static layout strided(std::span<const std::int64_t> shape,
                                       std::span<const std::int64_t> strides);
  static layout strided(std::initializer_list<std::int64_t> shape,
                        std::initializer_list<std::int64_t> strides) {
    return strided(std::span(shape), std::span(strides));
  }

  /// With the last two axes swapped.
  WARPWRIGHT_API layout transposed() const;

  int rank() const { return rank_; }
  std::int64_t size() const { return size_; }
  std::int64_t extent(int axis) const { return shape_[axis]; }
  std::int64_t stride(int axis) const { return strides_[axis]; }

 private:
  int rank_ = 0;
  std::int64_t size_ = 1;
  std::int64_t shape_[max_rank] = {};
  std::int64_t strides_[max_rank] = {};
};

}  // namespace warpwright

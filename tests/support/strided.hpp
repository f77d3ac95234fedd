#pragma once

#include <vector>

#include "tests/support/drawing.hpp"
#include "tests/support/slicings.hpp"

// Arrays of any shape and strides, and items that are hard to round, drawn inside `rc::check`.

namespace warpwright::testing {

using extents = std::vector<std::int64_t>;

extents any_shape(std::int64_t most_items);
dense_array any_items(dtype type, std::int64_t count);

/// An array on a device, and its items on the CPU. It has no room to spare, so a sanitizer sees any
/// read outside it.
class strided_array {
 public:
  /// Its axes are in any order, and may be padded, stepped, reversed or broadcast. `make(count)`
  /// gives the items that it spans.
  template <class Make>
  static strided_array any(const context& ctx, const extents& shape, Make make) {
    const layout placing = any_layout(shape);
    const detail::offset_range span = detail::offsets_of(placing);
    const int shift = any_of(std::array{0, 0, 0, 1, 5});
    return {ctx, placing, shift - span.lowest, make(shift + span.highest - span.lowest + 1)};
  }

  strided_array(const context& ctx, const layout& shape, std::int64_t start, dense_array items);

  array_view view() const;
  /// The item at the last of these indices, as broadcasting finds it.
  scalar at(const extents& index) const;

 private:
  static layout any_layout(const extents& shape);

  layout shape_;
  std::int64_t start_;
  dense_array items_;
  buffer memory_;
  device_kind kind_;
};

/// Sets the `chosen` axes of `index` to their item number `flat` in row-major order.
void unravel(std::int64_t flat, const extents& shape, const std::vector<int>& chosen,
             extents& index);

}  // namespace warpwright::testing

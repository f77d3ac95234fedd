#pragma once

#include <cstddef>
#include <cstdint>

#include <warpwright/array.hpp>
#include <warpwright/detail/core/api.hpp>

namespace warpwright::detail {

/// A view whose item type is erased, except for its size and alignment.
struct operand {
  const void* data;
  std::size_t item_bytes;
  std::size_t item_alignment;
  warpwright::layout layout;
  device_kind device;
};

template <class T>
operand operand_of(const typed_view<T>& view) {
  return {view.data, sizeof(T), alignof(T), view.layout, view.device};
}

inline operand operand_of(const array_view& view) {
  return {view.data, size_of(view.type), size_of(view.type), view.layout, view.device};
}

/// The lowest and the highest offset, in items, that a layout reaches.
struct offset_range {
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
};

WARPWRIGHT_API offset_range offsets_of(const layout& shape);

}  // namespace warpwright::detail

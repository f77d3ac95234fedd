#pragma once

#include <cstdint>
#include <iterator>
#include <type_traits>

#include <warpwright/dtype.hpp>
#include <warpwright/layout.hpp>

namespace warpwright {

/// Where a context runs, and where an array lives.
enum class device_kind : std::uint8_t { cpu, cuda };

/// Items of a C++ type, not owned. `data` points at the item whose indices are all zero.
template <class T>
struct typed_view {
  T* data;
  warpwright::layout layout;
  device_kind device;

  /// The same items with the last two axes swapped.
  typed_view transposed() const { return {data, layout.transposed(), device}; }
};

/// Items whose dtype is known at run time, not owned. Typed views of numbers convert to it.
template <class Void>
struct basic_view {
  Void* data;
  dtype type;
  warpwright::layout layout;
  device_kind device;

  basic_view(Void* pointer, dtype item_type, const warpwright::layout& shape, device_kind where)
      : data(pointer), type(item_type), layout(shape), device(where) {}

  template <number T>
    requires std::is_convertible_v<T*, Void*>
  basic_view(const typed_view<T>& view)
      : basic_view(view.data, dtype_of<T>, view.layout, view.device) {}

  template <class Other>
    requires std::is_convertible_v<Other*, Void*>
  basic_view(const basic_view<Other>& view)
      : basic_view(view.data, view.type, view.layout, view.device) {}

  /// The same items with the last two axes swapped.
  basic_view transposed() const { return {data, type, layout.transposed(), device}; }
};

using array_view = basic_view<const void>;  ///< An input.
using output_view = basic_view<void>;       ///< An output.

/// GPU memory: `device_array(pointer, count)` or `device_array(pointer, {rows, columns})`.
template <class T>
typed_view<T> device_array(T* data, const layout& shape) {
  return {data, shape, device_kind::cuda};
}

/// CPU memory: `host_array(pointer, count)` or `host_array(pointer, {rows, columns})`.
template <class T>
typed_view<T> host_array(T* data, const layout& shape) {
  return {data, shape, device_kind::cpu};
}

/// A vector, array or span in CPU memory.
template <class Container>
auto host_array(Container&& items)
    -> typed_view<std::remove_pointer_t<decltype(std::data(items))>> {
  return host_array(std::data(items), std::ssize(items));
}

}  // namespace warpwright

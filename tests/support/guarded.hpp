#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

#include <warpwright/buffer.hpp>

namespace warpwright::testing {

/// Bytes on a device between guard bytes, which read as NaN or as large numbers and so spoil any
/// result that takes them in.
class guarded {
 public:
  /// `contents` start `offset` bytes past a 256-byte boundary.
  guarded(const context& ctx, std::span<const std::byte> contents, std::size_t offset = 0);
  /// Filled as the guards are.
  guarded(const context& ctx, std::size_t bytes, std::size_t offset = 0);

  void* data() const { return static_cast<std::byte*>(memory_.data()) + begin_; }
  output_view view(dtype type, const layout& shape) const { return {data(), type, shape, kind_}; }
  template <class T>
  typed_view<T> view(const layout& shape) const {
    return {static_cast<T*>(data()), shape, kind_};
  }

  /// Waits, and fails the test if a guard has changed.
  std::vector<std::byte> contents() const;
  template <class T>
  T value() const {
    T item{};
    std::memcpy(static_cast<void*>(&item), contents().data(), sizeof(T));
    return item;
  }
  bool unchanged() const;

 private:
  device_kind kind_;
  std::size_t begin_;
  std::vector<std::byte> initial_;
  buffer memory_;
};

template <class Items>
std::span<const std::byte> bytes_of(const Items& items) {
  return std::as_bytes(std::span(items));
}

}  // namespace warpwright::testing

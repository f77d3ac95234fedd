#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <warpwright/array.hpp>
#include <warpwright/buffer.hpp>

#include "reference/scalar.hpp"

namespace warpwright::reference {

/// Items side by side in CPU memory, owned. They start uninitialised.
class dense_array {
 public:
  dense_array(dtype type, std::int64_t count)
      : type_(type),
        count_(layout(count).size()),
        storage_(context::cpu(), count * size_of(type)) {}

  dtype type() const { return type_; }
  std::int64_t count() const { return count_; }
  output_view view() const { return storage_.view(type_, count_); }

  std::span<std::byte> bytes() const { return items<std::byte>(); }
  scalar at(std::int64_t index) const {
    return scalar::at(type_, &bytes()[index * size_of(type_)]);
  }

  template <class T>
  std::span<T> items() const {
    return {static_cast<T*>(storage_.data()), storage_.bytes() / sizeof(T)};
  }

 private:
  dtype type_;
  std::int64_t count_;
  buffer storage_;
};

}  // namespace warpwright::reference

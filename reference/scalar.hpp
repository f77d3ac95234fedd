#pragma once

#include <cstdint>
#include <cstring>
#include <iosfwd>
#include <string>

#include <warpwright/dtype.hpp>

namespace warpwright::reference {

/// One item of any dtype. Two are equal if their bits are.
struct scalar {
  dtype type = dtype::f64;
  std::uint64_t bits = 0;

  static scalar at(dtype type, const void* address) {
    scalar read{type};
    std::memcpy(&read.bits, address, size_of(type));
    return read;
  }

  template <number T>
  static scalar of(T value) {
    return at(dtype_of<T>, &value);
  }

  /// Exact for every dtype on x86-64 and AArch64, where this has 64 bits or more.
  long double value() const;
  /// The shortest text that reads back as the same integer or f64, and so as the same item.
  std::string text() const;

  bool operator==(const scalar&) const = default;
};

std::ostream& operator<<(std::ostream& stream, const scalar& item);

/// |got - wanted| / |wanted|; 0 if they are equal or both NaN.
double relative_error(const scalar& got, const scalar& wanted);

/// Half the gap between 1 and the next number of a float type.
constexpr double unit_roundoff(dtype type) {
  if (type == dtype::f16) return 0x1p-11;
  if (type == dtype::bf16) return 0x1p-8;
  return type == dtype::f32 ? 0x1p-24 : 0x1p-53;
}

}  // namespace warpwright::reference

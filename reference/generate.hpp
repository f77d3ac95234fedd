#pragma once

#include <cstdint>
#include <string_view>

#include "reference/dense_array.hpp"

namespace warpwright::reference {

/// How floats are drawn. Integers are uniform over their whole range under each of these.
enum class distribution : std::uint8_t {
  gaussian,
  wide,        ///< Exponents uniform on -100..100 (f16: -24..14), with either sign.
  unit,        ///< Uniform on 0..1.
  spread,      ///< Exponents uniform on -30..30 (f16: -7..7), with either sign.
  any_finite,  ///< Uniform over the bit patterns of finite values.
};

std::string_view name(distribution kind);

/// A hash good enough to serve as the `index`th draw of a random stream.
std::uint64_t random_bits(std::uint64_t seed, std::uint64_t index);

/// Uniform on [0, 1), from the top 53 bits.
inline double unit_interval(std::uint64_t bits) {
  return static_cast<double>(bits >> 11) * 0x1p-53;
}

/// The bits of +infinity, or 0 for an integer type.
std::uint64_t infinity_bits(dtype type);

/// The same items for the same arguments, on any number of threads.
dense_array generate(dtype type, std::int64_t count, distribution kind, std::uint64_t seed = 1);

}  // namespace warpwright::reference

#include "reference/generate.hpp"

#include <cmath>
#include <cstring>
#include <numbers>
#include <type_traits>

#include "reference/scalar.hpp"

namespace warpwright::reference {
namespace {

template <class T>
T from_bits(std::uint64_t bits) {
  T item{};
  std::memcpy(static_cast<void*>(&item), &bits, sizeof(T));
  return item;
}

template <class T>
T draw_float(distribution kind, std::uint64_t first, std::uint64_t second) {
  if (kind == distribution::gaussian) {
    // Box and Muller's transform. The angle needs no more than f32.
    const double radius = std::sqrt(-2 * std::log(1 - unit_interval(first)));
    return T(radius * std::cos(static_cast<float>(2 * std::numbers::pi * unit_interval(second))));
  }
  if (kind == distribution::unit) return T(unit_interval(first));
  if (kind != distribution::any_finite) {
    constexpr bool half = std::is_same_v<T, float16>;
    constexpr std::pair wide = half ? std::pair{-24, 14} : std::pair{-100, 100};
    constexpr std::pair spread = half ? std::pair{-7, 7} : std::pair{-30, 30};
    const auto [least, most] = kind == distribution::wide ? wide : spread;
    const int exponent = least + static_cast<int>(second % (most - least + 1));
    return T(std::ldexp(((first & 1) != 0 ? -1 : 1) * (1 + unit_interval(first)), exponent));
  }
  while (!std::isfinite(static_cast<double>(from_bits<T>(first))))
    first = random_bits(first, second);
  return from_bits<T>(first);
}

}  // namespace

std::string_view name(distribution kind) {
  constexpr std::array names{"gaussian", "wide", "unit", "spread", "any_finite"};
  return names.at(static_cast<int>(kind));
}

std::uint64_t random_bits(std::uint64_t seed, std::uint64_t index) {
  // Odd multipliers spread low bits upwards, and the shifts bring high bits back down.
  std::uint64_t bits = (index * 0x9e3779b97f4a7c15) + ((seed + 1) * 0xd1342543de82ef95);
  for (int round = 0; round < 2; ++round) bits = (bits ^ (bits >> 32)) * 0xd6e8feb86659fd93;
  return bits ^ (bits >> 32);
}

std::uint64_t infinity_bits(dtype type) {
  return dispatch(type, []<class T>() -> std::uint64_t {
    if constexpr (std::is_integral_v<T>) {
      return 0;
    } else {
      return scalar::of(T(HUGE_VAL)).bits;
    }
  });
}

dense_array generate(dtype type, std::int64_t count, distribution kind, std::uint64_t seed) {
  dense_array array(type, count);
  dispatch(type, [&]<class T>() {
    T* items = array.items<T>().data();
#pragma omp parallel for if (count > 65536)
    for (std::int64_t i = 0; i < count; ++i) {
      if constexpr (std::is_integral_v<T>) {
        items[i] = from_bits<T>(random_bits(seed, i));
      } else {
        items[i] = draw_float<T>(kind, random_bits(seed, 2 * i), random_bits(seed, (2 * i) + 1));
      }
    }
  });
  return array;
}

}  // namespace warpwright::reference

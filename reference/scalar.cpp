#include "reference/scalar.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <ostream>
#include <type_traits>

namespace warpwright::reference {

long double scalar::value() const {
  return dispatch(type, [&]<class T>() -> long double {
    T item{};
    std::memcpy(static_cast<void*>(&item), &bits, sizeof(T));
    if constexpr (std::is_class_v<T>) {
      return static_cast<double>(item);
    } else {
      return item;
    }
  });
}

std::string scalar::text() const {
  if (!is_float(type)) {
    return is_unsigned(type) ? std::to_string(bits)
                             : std::to_string(static_cast<std::int64_t>(value()));
  }
  std::array<char, 32> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), static_cast<double>(value())).ptr;
  const std::string written(digits.begin(), end);
  return written.find_first_of(".en") == std::string::npos ? written + ".0" : written;
}

std::ostream& operator<<(std::ostream& stream, const scalar& item) {
  return stream << name(item.type) << ' ' << item.text();
}

double relative_error(const scalar& got, const scalar& wanted) {
  const long double a = got.value();
  const long double b = wanted.value();
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return static_cast<double>(std::abs(a - b) / std::abs(b));
}

}  // namespace warpwright::reference

// The result of an empty slice.

#include <cmath>
#include <limits>

#include "core/text.hpp"
#include "reduce/call.hpp"
#include "reduce/ordering.hpp"

namespace warpwright::detail::reduce {
namespace {

/// For all but the sums, which give zero.
long double usual_fill(op operation, dtype type) {
  if (type == dtype::boolean) return operation == op::min ? 1 : 0;
  if (gives_index(operation)) return -1;
  if (!is_extremum(operation)) return std::numeric_limits<long double>::quiet_NaN();
  return dispatch(type, [&]<class T>() -> long double {
    if constexpr (floating<T>) {
      return operation == op::min ? HUGE_VALL : -HUGE_VALL;
    } else {
      return operation == op::min ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
    }
  });
}

/// Rounds once, to nearest-even. The steps in floating point are exact, so the caller's rounding
/// mode plays no part.
std::uint64_t nearest_bits(float_format format, long double value) {
  if (std::isnan(value)) return format.nan();
  const std::uint64_t sign = std::signbit(value) ? format.sign_bit() : 0;
  if (std::isinf(value)) return sign | format.infinity();
  int exponent = 0;
  const long double scaled = std::ldexp(std::frexp(std::abs(value), &exponent), 64);
  const bool more = std::trunc(scaled) != scaled;  // Where a long double has over 64 bits.
  return sign | format.round(static_cast<std::uint64_t>(scaled), exponent - 64, more);
}

}  // namespace

std::uint64_t fill_bits(std::string_view title, op operation, dtype type,
                        std::optional<long double> given) {
  if (!given && !is_extremum(operation) && operation != op::mean && !exact::is_variance(operation))
    return 0;
  const long double fill = given.value_or(usual_fill(operation, type));
  if (type == dtype::boolean) return fill != 0 ? 1 : 0;
  return dispatch(type, [&]<class T>() -> std::uint64_t {
    if constexpr (floating<T>) {
      return nearest_bits(format_of<T>(), fill);
    } else {
      if (std::trunc(fill) != fill || fill < std::numeric_limits<T>::min() ||
          fill > std::numeric_limits<T>::max()) {
        throw argument_error(title, text("fill is ", fill, ", which ", name(type), " cannot hold"));
      }
      return static_cast<std::uint64_t>(static_cast<T>(fill));
    }
  });
}

}  // namespace warpwright::detail::reduce

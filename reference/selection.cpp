#include "reference/selection.hpp"

#include <cmath>
#include <limits>
#include <map>

#include "reference/dense_array.hpp"
#include "reference/reduce.hpp"
#include "reference/rounding.hpp"
#include "reference/stretches.hpp"

namespace warpwright::reference {
namespace {

__extension__ using int128 = __int128;
__extension__ using uint128 = unsigned __int128;

dense_array packed(dtype type, const std::vector<scalar>& items) {
  dense_array array(type, std::ssize(items));
  for (std::size_t i = 0; i < items.size(); ++i)
    std::memcpy(&array.bytes()[i * size_of(type)], &items[i].bits, size_of(type));
  return array;
}

scalar identity(op operation, dtype type) {
  if (operation == op::argmin || operation == op::argmax) return scalar::of(std::int64_t{-1});
  if (is_float(type)) return float_scalar(type, operation == op::min ? HUGE_VAL : -HUGE_VAL);
  return dispatch(type, [&]<class T>() {
    using limits = std::numeric_limits<T>;
    return scalar::of(operation == op::min ? limits::max() : limits::min());
  });
}

/// A finite item as `size * 2^exponent`, and its sign.
struct split_item {
  bool negative;
  std::uint64_t size;
  int exponent;
};

template <class T>
split_item split(T item) {
  if constexpr (std::is_integral_v<T>) {
    const int128 value = item;  // NOLINT(bugprone-signed-char-misuse)
    return {value < 0, static_cast<std::uint64_t>(value < 0 ? -value : value), 0};
  } else {
    int exponent = 0;
    const double fraction = std::frexp(static_cast<double>(item), &exponent);
    return {fraction < 0, static_cast<std::uint64_t>(std::abs(fraction) * 0x1p53), exponent - 53};
  }
}

struct product_totals {
  mpq_class finite;
  double non_finite = 0;
};

template <class T>
product_totals products_of(const T* a, const T* b, std::int64_t count) {
  // For each exponent, the sums of the products' low and high 64 bits.
  std::map<int, std::array<int128, 2>> by_exponent;
  product_totals totals;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto first = static_cast<double>(a[i]);
    const auto second = static_cast<double>(b[i]);
    if (!std::isfinite(first) || !std::isfinite(second)) {
      totals.non_finite += first * second;
      continue;
    }
    const split_item left = split(a[i]);
    const split_item right = split(b[i]);
    const uint128 product = uint128{left.size} * right.size;
    const int sign = left.negative == right.negative ? 1 : -1;
    auto& [low, high] = by_exponent[left.exponent + right.exponent];
    low += sign * int128{static_cast<std::uint64_t>(product)};
    high += sign * static_cast<int128>(product >> 64);
  }
  for (const auto& [exponent, halves] : by_exponent) {
    const mpq_class term(big(halves[0]) + (big(halves[1]) << 64));
    totals.finite += exponent < 0 ? mpq_class(term >> -exponent) : mpq_class(term << exponent);
  }
  return totals;
}

}  // namespace

scalar dot(const array_view& a, const array_view& b, dtype output) {
  return dispatch(a.type, [&]<class T>() {
    product_totals all;
    for (const product_totals& part :
         map_stretches(a.layout.size(), [&](std::int64_t begin, std::int64_t end) {
           return products_of(static_cast<const T*>(a.data) + begin,
                              static_cast<const T*>(b.data) + begin, end - begin);
         })) {
      all.finite += part.finite;
      all.non_finite += part.non_finite;
    }
    if (all.non_finite == 0) return round_to(output, all.finite);
    return float_scalar(output, std::isnan(all.non_finite) ? NAN : all.non_finite);
  });
}

void selected_slice::add(const scalar& item, const std::optional<scalar>& factor, bool wanted) {
  const std::int64_t index = length_++;
  if (!wanted ||
      (skip_nan_ && (std::isnan(item.value()) || (factor && std::isnan(factor->value())))))
    return;
  items_.push_back(item);
  if (factor) factors_.push_back(*factor);
  indices_.push_back(index);
}

std::vector<scalar> selected_slice::reduce(op operation, dtype output, std::int64_t ddof) const {
  const dense_array items = packed(type_, items_);
  if (!factors_.empty()) return {dot(items.view(), packed(type_, factors_).view(), output)};
  const bool gives_index = operation == op::argmin || operation == op::argmax;
  if (items_.empty() && (gives_index || operation == op::min || operation == op::max))
    return {identity(operation, type_)};
  const std::vector<scalar> results = reference::reduce(items.view(), operation, output, ddof);
  return gives_index ? std::vector{scalar::of(indices_[results[0].bits])} : results;
}

}  // namespace warpwright::reference

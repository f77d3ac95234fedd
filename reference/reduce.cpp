#include "reference/reduce.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <span>
#include <type_traits>

#include "reference/rounding.hpp"
#include "reference/stretches.hpp"

namespace warpwright::reference {
namespace {

__extension__ using int128 = __int128;
__extension__ using uint128 = unsigned __int128;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

template <class T>
std::span<const T> items_of(const array_view& view) {
  return {static_cast<const T*>(view.data), static_cast<std::size_t>(view.layout.size())};
}

/// Every float as an f64, and every integer as itself.
template <class T>
auto value_of(T item) {
  return static_cast<std::conditional_t<std::is_integral_v<T>, T, double>>(item);
}

struct totals {
  mpq_class sum;
  mpq_class squares;
  /// The IEEE sums of the non-finite items alone; 0 if there are none.
  double non_finite_sum = 0;
  double non_finite_squares = 0;
};

/// Items with one f64 exponent field are integers times 2^(field - 1075), so 128-bit integers sum
/// them. That leaves GMP one term a field, and makes 2^28 items quick enough to check.
class totals_by_exponent {
 public:
  void add(double item) {
    if (!std::isfinite(item)) {
      non_finite_sum_ += item;
      non_finite_squares_ += item * item;
      return;
    }
    const auto bits = std::bit_cast<std::uint64_t>(std::abs(item));
    const std::uint64_t field = bits >> 52;
    const std::uint64_t one = std::uint64_t{1} << 52;
    add_to(field == 0 ? 1 : field, item < 0, field == 0 ? bits : (bits % one) + one);
  }

  template <std::integral T>
  void add(T item) {
    const int128 value = item;  // NOLINT(bugprone-signed-char-misuse)
    add_to(bias, value < 0, static_cast<std::uint64_t>(value < 0 ? -value : value));
  }

  void add_into(totals& all) const {
    mpz_class sum;
    mpz_class squares;
    for (std::size_t field = 0; field < fields_.size(); ++field) {
      const field_totals& each = fields_[field];
      if (each.squares_high == 0 && each.squares_low == 0) continue;
      sum += big(each.sum) << field;
      squares += ((big(each.squares_high) << 64) + big(each.squares_low)) << (2 * field);
    }
    all.sum += mpq_class(sum) >> bias;
    all.squares += mpq_class(squares) >> (2 * bias);
    all.non_finite_sum += non_finite_sum_;
    all.non_finite_squares += non_finite_squares_;
  }

 private:
  static constexpr std::size_t bias = 1075;

  struct field_totals {
    int128 sum = 0;
    int128 squares_low = 0;
    int128 squares_high = 0;
  };

  void add_to(std::size_t field, bool negative, std::uint64_t magnitude) {
    const uint128 square = uint128{magnitude} * magnitude;
    fields_[field].sum += int128{magnitude} * (negative ? -1 : 1);
    fields_[field].squares_low += static_cast<std::uint64_t>(square);
    fields_[field].squares_high += static_cast<std::uint64_t>(square >> 64);
  }

  std::array<field_totals, 2047> fields_{};
  double non_finite_sum_ = 0;
  double non_finite_squares_ = 0;
};

template <class T>
totals totals_of(std::span<const T> items) {
  totals all;
#pragma omp parallel if (items.size() > 65536)
  {
    totals_by_exponent mine;
#pragma omp for nowait
    for (std::size_t i = 0; i < items.size(); ++i) mine.add(value_of(items[i]));
#pragma omp critical
    mine.add_into(all);
  }
  return all;
}

std::vector<scalar> from_totals(const totals& all, std::int64_t count, op operation, dtype output,
                                std::int64_t ddof) {
  const auto result = [&](const mpq_class& finite, double non_finite) {
    const bool is_root = operation == op::norm || operation == op::std;
    if (non_finite == 0) return (is_root ? round_root_to : round_to)(output, finite);
    return float_scalar(output, std::isnan(non_finite) ? nan : non_finite);
  };
  switch (operation) {
    case op::norm:
    case op::sum_of_squares: return {result(all.squares, all.non_finite_squares)};
    case op::sum_and_squares:
      return {result(all.sum, all.non_finite_sum), result(all.squares, all.non_finite_squares)};
    case op::mean:
      return {count == 0 ? result(0, nan) : result(all.sum / count, all.non_finite_sum)};
    case op::std:
    case op::var:
      if (count <= ddof || all.non_finite_sum != 0) return {result(0, nan)};
      return {result((all.squares - (all.sum * all.sum / count)) / (count - ddof), 0)};
    default: return {result(all.sum, all.non_finite_sum)};
  }
}

/// The first NaN, or else the first largest (or smallest) item. With `signed_zeros`, -0 is below
/// +0.
template <class T>
std::int64_t first_extreme(std::span<const T> items, bool largest, bool signed_zeros) {
  const auto below = [=](auto a, auto b) {
    return a < b || (signed_zeros && a == b && std::signbit(a) && !std::signbit(b));
  };
  std::size_t best = 0;
  auto best_value = value_of(items[0]);
  for (std::size_t i = 0; i < items.size(); ++i) {
    const auto value = value_of(items[i]);
    if (std::isnan(value)) return static_cast<std::int64_t>(i);
    if (largest ? below(best_value, value) : below(value, best_value)) {
      best = i;
      best_value = value;
    }
  }
  return static_cast<std::int64_t>(best);
}

/// The same on all threads: the extreme of the stretches' extremes.
template <class T>
std::int64_t extreme_index(std::span<const T> items, bool largest, bool signed_zeros) {
  if (std::ssize(items) <= stretch_length) return first_extreme(items, largest, signed_zeros);
  const auto places = map_stretches(std::ssize(items), [&](std::int64_t begin, std::int64_t end) {
    return begin + first_extreme(items.subspan(begin, end - begin), largest, signed_zeros);
  });
  std::vector<T> extremes(places.size());
  std::ranges::transform(places, extremes.begin(), [&](std::int64_t at) { return items[at]; });
  return places[first_extreme<T>(extremes, largest, signed_zeros)];
}

}  // namespace

std::vector<scalar> reduce(const array_view& items, op operation, dtype output, std::int64_t ddof) {
  return dispatch(items.type, [&]<class T>() -> std::vector<scalar> {
    const std::span<const T> typed = items_of<T>(items);
    if (operation == op::argmin || operation == op::argmax) {
      return {scalar::of(extreme_index(typed, operation == op::argmax, false))};
    }
    if (operation == op::min || operation == op::max) {
      const T item = typed[extreme_index(typed, operation == op::max, true)];
      return {std::isnan(value_of(item)) ? float_scalar(output, nan) : scalar::of(item)};
    }
    return from_totals(totals_of(typed), items.layout.size(), operation, output, ddof);
  });
}

double plain_sum_bound(const array_view& items) {
  double magnitudes = 0;
  dispatch(items.type, [&]<class T>() {
    const std::span<const T> typed = items_of<T>(items);
    const auto parts = map_stretches(std::ssize(typed), [&](std::int64_t begin, std::int64_t end) {
      double part = 0;
      for (std::int64_t i = begin; i < end; ++i) part += std::abs(static_cast<double>(typed[i]));
      return part;
    });
    for (const double part : parts) magnitudes += part;
  });
  const dtype sums = items.type == dtype::f64 ? dtype::f64 : dtype::f32;
  return static_cast<double>(items.layout.size()) * unit_roundoff(sums) * magnitudes;
}

}  // namespace warpwright::reference

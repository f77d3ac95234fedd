#include "reference/matrix_product.hpp"

#include <cmath>
#include <cstring>
#include <type_traits>

#include "reference/generate.hpp"
#include "reference/scalar.hpp"

namespace warpwright::reference {
namespace {

using std::int64_t;

/// Calls `function<T>()` for a float dtype.
template <class Function>
void dispatch_float(dtype type, Function function) {
  dispatch(type, [&]<class T>() {
    if constexpr (!std::is_integral_v<T>) function.template operator()<T>();
  });
}

template <class Item>
double item_at(const array_view& matrices, int64_t batch, int64_t row, int64_t column) {
  const layout& shape = matrices.layout;
  return static_cast<double>(static_cast<const Item*>(
      matrices.data)[(shape.extent(0) > 1 ? batch * shape.stride(0) : 0) + (row * shape.stride(1)) +
                     (column * shape.stride(2))]);
}

double least_positive(dtype type) { return static_cast<double>(scalar{type, 1}.value()); }

long double largest_finite(dtype type) { return scalar{type, infinity_bits(type) - 1}.value(); }

/// `part(first, end)` for each stretch of `step` items, added in order.
template <class Sum, class Part>
Sum add_up(int64_t first, int64_t end, int64_t step, Part part) {
  Sum total = part(first, std::min(first + step, end));
  while ((first += step) < end) total += part(first, std::min(first + step, end));
  return total;
}

dense_array in_fused_chains(const matrix_product& product, dtype output, bool in_slabs) {
  dense_array result(output, product.batches() * product.m() * product.n());
  dispatch_float(product.a.type, [&]<class Item>() {
    using sum_type = std::conditional_t<std::is_same_v<Item, double>, double, float>;
    const auto alpha = static_cast<sum_type>(product.alpha);
    const auto beta = static_cast<sum_type>(product.beta);
#pragma omp parallel for if (result.count() * product.k() > 65536)
    for (int64_t index = 0; index < result.count(); ++index) {
      const int64_t row = index / product.n();
      const int64_t batch = row / product.m();
      const auto chain = [&](int64_t first, int64_t end) {
        sum_type sum = 0;
        for (int64_t k = first; k < end; ++k) {
          sum = std::fma(
              static_cast<sum_type>(item_at<Item>(product.a, batch, row % product.m(), k)),
              static_cast<sum_type>(item_at<Item>(product.b, batch, k, index % product.n())), sum);
        }
        return sum;
      };
      const auto part = [&](int64_t first, int64_t end) {
        return add_up<sum_type>(first, end, 256, chain);
      };
      const auto run = [&](int64_t first, int64_t end) {
        return add_up<double>(first, end, 16384, part);
      };
      const sum_type sum = in_slabs
                               ? static_cast<sum_type>(add_up<double>(0, product.k(), 1 << 20, run))
                               : chain(0, product.k());

      const auto item_of = [](const dense_array* items, int64_t place) {
        return static_cast<sum_type>(items->at(place).value());
      };
      sum_type kept =
          product.bias == nullptr ? -sum_type{0} : item_of(product.bias, index % product.n());
      if (beta != 0) kept = std::fma(beta, item_of(product.c, index), kept);
      sum_type total = std::fma(alpha, sum, kept);
      if (alpha == 0 || product.k() == 0) total = beta == 0 ? 0 + kept : kept;

      scalar item = output == product.a.type ? scalar::of(Item(total)) : scalar::of(total);
      if (std::isnan(total)) item.bits = ~std::uint64_t{0} >> (65 - (8 * size_of(output)));
      std::memcpy(&result.bytes()[index * size_of(output)], &item.bits, size_of(output));
    }
  });
  return result;
}

}  // namespace

dense_array fma_chain(const matrix_product& product, dtype output) {
  return in_fused_chains(product, output, false);
}

dense_array fma_slabs(const matrix_product& product, dtype output) {
  return in_fused_chains(product, output, true);
}

exact_rows::exact_rows(const matrix_product& product)
    : input_(product.a.type), n_(product.n()), k_(product.k()) {
  constexpr double work = 0x1p29;  // Multiply-adds; any more would hold up a benchmark.
  const int64_t all = product.batches() * product.m();
  const int64_t count = std::min(
      all, std::max<int64_t>(4, static_cast<int64_t>(work / static_cast<double>((n_ * k_) + 1))));
  for (int64_t i = 0; i < count; ++i)
    rows_.push_back(i * (all - 1) / std::max<int64_t>(count - 1, 1));
  values_.resize(count * n_);
  scales_.resize(count * n_);

  dispatch_float(input_, [&]<class Item>() {
    using wide = std::conditional_t<std::is_same_v<Item, double>, long double, double>;
    constexpr int64_t width = 32;  // Columns whose items share cache lines, whichever way B lies.
#pragma omp parallel for collapse(2) if (count * n_ * k_ > 65536)
    for (int64_t first = 0; first < n_; first += width) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t batch = rows_[i] / product.m();
        const int64_t columns = std::min(width, n_ - first);
        wide sums[width] = {};
        double scales[width] = {};
        for (int64_t k = 0; k < k_; ++k) {
          const wide left = item_at<Item>(product.a, batch, rows_[i] % product.m(), k);
          for (int64_t j = 0; j < columns; ++j) {
            const wide term = left * item_at<Item>(product.b, batch, k, first + j);
            sums[j] += term;
            scales[j] += static_cast<double>(std::abs(term));
          }
        }
        for (int64_t j = 0; j < columns; ++j) {
          const long double kept =
              product.beta == 0 ? 0
                                : product.beta * product.c->at((rows_[i] * n_) + first + j).value();
          const long double bias =
              product.bias == nullptr ? 0 : product.bias->at(first + j).value();
          values_[(i * n_) + first + j] = (product.alpha * sums[j]) + kept + bias;
          scales_[(i * n_) + first + j] = (std::abs(product.alpha) * scales[j]) +
                                          static_cast<double>(std::abs(kept) + std::abs(bias));
        }
      }
    }
  });
}

comparison exact_rows::compare(const dense_array& result, precision mode) const {
  // Roundings of a long sum mostly cancel, so the worst case, k of them, would let real faults by.
  const dtype sums = input_ == dtype::f64 ? dtype::f64 : dtype::f32;
  const double roundings = 8 * std::sqrt(static_cast<double>(k_ + 1));
  // Tensor cores truncate, so along a chain of 16-bit products the errors add up.
  const double truncations =
      size_of(input_) == 2 ? 2e-4 * std::min(static_cast<double>(k_) / 16384, 1.0) : 0;
  const double of_scale = std::max(roundings * unit_roundoff(sums), truncations) +
                          (mode == precision::tf32 ? 0x1p-10 : 0);
  const double of_value = unit_roundoff(result.type());
  const double underflow = least_positive(result.type()) + (roundings * least_positive(sums));
  const long double largest = largest_finite(result.type());

  comparison seen;
  long double squared_error = 0;
  long double squared_size = 0;
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const int64_t index = (rows_[i / n_] * n_) + static_cast<int64_t>(i % n_);
    const long double got = result.at(index).value();
    const long double wanted = values_[i];
    bool right = got == wanted || (std::isnan(got) && std::isnan(wanted));
    if (std::isfinite(wanted)) {
      const long double tolerance =
          (of_scale * scales_[i]) + (of_value * std::abs(wanted)) + underflow;
      const bool may_overflow = std::abs(wanted) + tolerance > largest;
      if (may_overflow && std::isinf(got) && std::signbit(got) == std::signbit(wanted)) continue;
      right = std::abs(got - wanted) <= tolerance;
      squared_error += (got - wanted) * (got - wanted);
      squared_size += wanted * wanted;
    }
    if (!right && seen.wrong < 0) seen.wrong = index;
  }
  seen.error =
      squared_error == 0 ? 0 : static_cast<double>(std::sqrt(squared_error / squared_size));
  return seen;
}

}  // namespace warpwright::reference

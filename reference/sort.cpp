#include "reference/sort.hpp"

#include <algorithm>
#include <cmath>
#include <compare>
#include <functional>
#include <limits>
#include <numbers>
#include <numeric>
#include <type_traits>

#include "reference/generate.hpp"
#include "reference/scalar.hpp"

namespace warpwright::reference {
namespace {

using std::int64_t;

template <class T>
std::uint64_t bits_of(T key) {
  return scalar::of(key).bits;
}

/// NumPy's order. With `bare`, ties go to -0, then to a positive NaN, then by payload.
template <class T>
std::partial_ordering compare(T a, T b, bool bare) {
  if constexpr (std::is_integral_v<T>) {
    return a <=> b;
  } else {
    const auto x = static_cast<double>(a);
    const auto y = static_cast<double>(b);
    if (std::isnan(x) != std::isnan(y)) return std::isnan(x) <=> std::isnan(y);
    if (x < y || x > y) return x <=> y;
    if (!bare) return std::partial_ordering::equivalent;
    const bool negative = bits_of(a) >> ((8 * sizeof(T)) - 1) != 0;
    const bool other_negative = bits_of(b) >> ((8 * sizeof(T)) - 1) != 0;
    if (negative != other_negative)
      return std::isnan(x) ? negative <=> other_negative : other_negative <=> negative;
    return negative ? bits_of(b) <=> bits_of(a) : bits_of(a) <=> bits_of(b);
  }
}

/// The unsigned integer with a key's order, to which a bit range applies.
template <class T>
std::uint64_t ordered_bits(T key) {
  constexpr std::uint64_t half = std::uint64_t{1} << ((8 * sizeof(T)) - 1);
  if constexpr (std::is_integral_v<T>) {
    return std::is_signed_v<T> ? bits_of(key) ^ half : bits_of(key);
  } else {
    const auto value = static_cast<double>(key);
    if (std::isnan(value)) return half + (half - 1);
    return value < 0 ? half - 1 - (bits_of(key) % half) : half + (bits_of(key) % half);
  }
}

/// An integer type wraps round.
template <class T>
T whole(int64_t value) {
  using source = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  return static_cast<T>(static_cast<source>(value));
}

/// Sums `visit(index, segment's begin, segment's end)` over all indices, on all threads.
template <class Visit>
std::uint64_t sum_over(std::span<const int64_t> offsets, Visit visit) {
  constexpr int64_t share = 1 << 16;
  std::uint64_t sum = 0;
#pragma omp parallel for reduction(+ : sum) if (offsets.back() > share)
  for (int64_t first = 0; first < offsets.back(); first += share) {
    auto end = std::ranges::upper_bound(offsets, first);
    for (int64_t i = first; i < std::min(first + share, offsets.back()); ++i) {
      while (*end <= i) ++end;
      sum += visit(i, end[-1], *end);
    }
  }
  return sum;
}

}  // namespace

std::vector<int64_t> sorted_order(const dense_array& keys, std::span<const int64_t> offsets,
                                  const sort_options& options, bool bare) {
  std::vector<int64_t> order(offsets.back());
  std::iota(order.begin(), order.end(), 0);
  const auto width = static_cast<int>(8 * size_of(keys.type()));
  const int bits = options.end_bit.value_or(width) - options.begin_bit;
  std::function<bool(int64_t, int64_t)> less;
  dispatch(keys.type(), [&]<class T>() {
    less = [&, items = keys.items<T>()](int64_t a, int64_t b) {
      if (options.descending) std::swap(a, b);
      if (bits == width && keys.type() == dtype::boolean && !bare)
        return std::is_eq(compare(items[a], T{}, false)) &&
               std::is_neq(compare(items[b], T{}, false));
      if (bits == width) return std::is_lt(compare(items[a], items[b], bare));
      const auto field = [&](T key) {
        const std::uint64_t code = ordered_bits(key);
        const std::uint64_t most = keys.type() == dtype::boolean ? 1 : code;
        return std::min(code, most) >> options.begin_bit << (64 - bits);
      };
      return bits > 0 && field(items[a]) < field(items[b]);
    };
  });
  for (std::size_t i = 0; i + 1 < offsets.size(); ++i)
    std::stable_sort(order.begin() + offsets[i], order.begin() + offsets[i + 1],
                     [&](int64_t a, int64_t b) { return less(a, b); });
  return order;
}

bool is_sort_of(const dense_array& sorted, const dense_array& keys,
                std::span<const int64_t> offsets) {
  return dispatch(keys.type(), [&]<class T>() {
    const std::span<const T> after = sorted.items<T>();
    const std::span<const T> before = keys.items<T>();
    return sum_over(offsets, [&](int64_t i, int64_t begin, int64_t) -> std::uint64_t {
             const bool falls = i > begin && std::is_gt(compare(after[i - 1], after[i], false));
             return random_bits(begin, bits_of(after[i])) - random_bits(begin, bits_of(before[i])) +
                    (falls ? 1 : 0);
           }) == 0;
  });
}

bool is_stable_order_of(const dense_array& indices, const dense_array& keys,
                        std::span<const int64_t> offsets) {
  const auto index_at = [&](int64_t i) {
    return indices.type() == dtype::i64 ? indices.items<int64_t>()[i]
                                        : indices.items<std::uint32_t>()[i];
  };
  const auto outside = [&](int64_t i, int64_t begin, int64_t end) {
    return index_at(i) < 0 || index_at(i) >= end - begin ? 1 : 0;
  };
  if (sum_over(offsets, outside) > 0) return false;
  return dispatch(keys.type(), [&]<class T>() {
    const std::span<const T> items = keys.items<T>();
    // Strictly rising pairs of key and index cannot repeat an index.
    return sum_over(offsets, [&](int64_t i, int64_t begin, int64_t) {
             if (i == begin) return 0;
             const std::partial_ordering order =
                 compare(items[begin + index_at(i - 1)], items[begin + index_at(i)], false);
             return std::is_lt(order) || (std::is_eq(order) && index_at(i - 1) < index_at(i)) ? 0
                                                                                              : 1;
           }) == 0;
  });
}

std::string_view name(key_pattern pattern) {
  constexpr std::array names{"random", "sorted", "reversed", "sixteen",
                             "zipf",   "equal",  "prices",   "signs"};
  return names.at(static_cast<int>(pattern));
}

dense_array generate_keys(dtype type, int64_t count, key_pattern pattern) {
  if (pattern == key_pattern::random) return generate(type, count, distribution::gaussian);
  const dense_array pool =
      generate(type, pattern == key_pattern::zipf ? count : std::min<int64_t>(count, 16),
               distribution::gaussian);
  dense_array keys(type, count);
  dispatch(type, [&]<class T>() {
    using range = std::numeric_limits<std::conditional_t<std::is_integral_v<T>, T, std::int8_t>>;
    const double step = (static_cast<double>(range::max()) - static_cast<double>(range::min())) /
                        static_cast<double>(count + 1);
    const std::span<T> items = keys.items<T>();
#pragma omp parallel for if (count > 65536)
    for (int64_t i = 0; i < count; ++i) {
      const std::uint64_t bits = random_bits(7, i);
      const double unit = static_cast<double>((bits >> 11) + 1) * 0x1p-53;
      if (pattern == key_pattern::sorted || pattern == key_pattern::reversed) {
        const auto place = static_cast<double>(pattern == key_pattern::sorted ? i : count - 1 - i);
        items[i] = static_cast<T>(static_cast<double>(range::min()) + ((place + unit) * step));
      } else if (pattern == key_pattern::signs) {
        items[i] = whole<T>(static_cast<int64_t>(bits % 3) - 1);
      } else if (pattern == key_pattern::prices) {
        const double angle =
            static_cast<double>(random_bits(8, i) >> 11) * 0x1p-52 * std::numbers::pi;
        const double cents =
            std::round(std::exp(8 + (std::sqrt(-2 * std::log(unit)) * std::cos(angle))));
        items[i] =
            std::is_integral_v<T> ? whole<T>(std::llround(cents)) : static_cast<T>(cents / 100);
      } else {
        std::uint64_t chosen = pattern == key_pattern::sixteen ? bits % 16 : 0;
        if (pattern == key_pattern::zipf)
          chosen = static_cast<std::uint64_t>(std::fmod(std::pow(unit, -10), 0x1p62));
        items[i] = pool.items<T>()[chosen % count];
      }
    }
  });
  return keys;
}

}  // namespace warpwright::reference

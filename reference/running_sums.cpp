#include "reference/running_sums.hpp"

#include <mpfr.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "reference/generate.hpp"
#include "reference/rounding.hpp"

namespace warpwright::reference {
namespace {

/// Every finite value is a multiple of 2^least, and under 2^limit.
struct float_range {
  int precision;
  int least;
  int limit;
};

float_range range_of(dtype type) {
  switch (type) {
    case dtype::f16: return {11, -24, 16};
    case dtype::bf16: return {8, -133, 128};
    case dtype::f32: return {24, -149, 128};
    default: return {53, -1074, 1024};
  }
}

class exact_running_sum {
 public:
  exact_running_sum(dtype input, dtype output) : output_(output) {
    mpfr_init2(sum_, range_of(input).limit - range_of(input).least + 64);
    mpfr_init2(rounded_, range_of(output).precision);
  }
  exact_running_sum(const exact_running_sum&) = delete;
  exact_running_sum& operator=(const exact_running_sum&) = delete;
  ~exact_running_sum() { mpfr_clears(sum_, rounded_, nullptr); }

  void clear() { mpfr_set_zero(sum_, 1); }
  void add(double item) { mpfr_add_d(sum_, sum_, item, MPFR_RNDN); }

  /// A sum that is subnormal in the output's type is exact there, so nothing is rounded twice.
  scalar rounded() {
    mpfr_set(rounded_, sum_, MPFR_RNDN);
    const double value = mpfr_get_d(rounded_, MPFR_RNDN);
    return float_scalar(output_,
                        std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value);
  }

 private:
  dtype output_;
  mpfr_t sum_;
  mpfr_t rounded_;
};

dense_array reversed(const dense_array& items) {
  dense_array copy(items.type(), items.count());
  dispatch(items.type(), [&]<class T>() {
    std::ranges::reverse_copy(items.items<T>(), copy.items<T>().begin());
  });
  return copy;
}

}  // namespace

std::int64_t find_misrounded_sum(const dense_array& items, const slicing& cut,
                                 const dense_array& outputs, bool exclusive, std::int64_t limit) {
  std::int64_t wrong = limit;
  dispatch(items.type(), [&]<class Item>() {
    const Item* values = items.items<Item>().data();
#pragma omp parallel reduction(min : wrong) if (items.count() > 65536)
    {
      exact_running_sum sum(items.type(), outputs.type());
#pragma omp for schedule(guided)
      for (std::int64_t slice = 0; slice < cut.slices(); ++slice) {
        sum.clear();
        const std::int64_t end =
            std::min(limit, cut.first(slice) + (cut.length(slice) * cut.columns));
        for (std::int64_t i = cut.first(slice); i < end; i += cut.columns) {
          if (!exclusive) sum.add(static_cast<double>(values[i]));
          if (outputs.at(i).bits != sum.rounded().bits) wrong = std::min(wrong, i);
          if (exclusive) sum.add(static_cast<double>(values[i]));
        }
      }
    }
  });
  return wrong == limit ? -1 : wrong;
}

comparison compare_exact_scan(const dense_array& items, const slicing& cut,
                              const dense_array& outputs, const scan_options& options) {
  const auto forwards = [&](const dense_array& from, const slicing& slices, const dense_array& to) {
    if (options.operation == op::sum && is_float(from.type()))
      return comparison{find_misrounded_sum(from, slices, to, options.exclusive)};
    return compare_scan(from, slices, to, options.operation, options.exclusive);
  };
  if (!options.reverse || outputs.count() == 0) return forwards(items, cut, outputs);
  dense_array scanned(items.type(), outputs.count());
  std::ranges::copy(items.bytes().first(scanned.bytes().size()), scanned.bytes().begin());
  slicing mirror{{cut.offsets.rbegin(), cut.offsets.rend()}, cut.columns};
  for (std::int64_t& offset : mirror.offsets) offset = (outputs.count() / cut.columns) - offset;
  return forwards(reversed(scanned), mirror, reversed(outputs));
}

dense_array hard_to_round(dtype type, std::int64_t count, std::uint64_t seed) {
  std::uint64_t draws = 0;
  const auto below = [&](std::int64_t end) {
    return static_cast<std::int64_t>(random_bits(seed, draws++) % end);
  };
  const auto [precision, least, limit] = range_of(type);
  const auto bits = static_cast<int>(std::array<int, 3>{1, 3, precision}[below(3)]);
  std::array<int, 4> scales{};
  for (int& scale : scales) scale = least + static_cast<int>(below(limit - least - bits + 1));
  if (below(4) == 0) scales[3] = limit - bits;
  if (below(4) == 0) scales[2] = least;
  // Half a unit in the last place of the first scale.
  if (below(2) == 0) scales[1] = std::max(scales[0] + bits - 1 - precision, least);
  // Items of the other scales, and zeros, may be common or rare.
  const std::int64_t rarity = std::array{1, 1, 30, 5000}[below(4)];
  const bool is_sparse = below(4) == 0;
  const bool is_signed = below(4) > 0;
  const std::int64_t reach = std::array{0, 2, 40, 30'000}[below(4)];

  std::vector<double> values(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const bool is_rare = below(rarity) == 0;
    if (values[i] != 0 || (is_sparse && !is_rare)) continue;
    const auto size = static_cast<double>(below(std::int64_t{1} << bits) | 1);
    values[i] =
        std::ldexp(is_signed && below(2) == 0 ? -size : size, scales[is_rare ? below(4) : 0]);
    if (reach == 0 || !is_rare) continue;
    std::int64_t later = i + 1 + below(reach);
    while (later < count && values[later] != 0 && below(8) > 0) ++later;
    if (later < count && values[later] == 0) values[later] = -values[i];
  }
  dense_array items(type, count);
  dispatch(type, [&]<class T>() {
    std::ranges::transform(values, items.items<T>().begin(),
                           [](double value) { return static_cast<T>(value); });
  });
  return items;
}

}  // namespace warpwright::reference

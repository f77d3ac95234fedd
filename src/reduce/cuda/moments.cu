// Folds the sum of some items and the sum of their squares. A variance cancels only where the items
// are alike in size, and then those sums have so few bits that they are kept exactly.

#include "reduce/cuda/estimates.cuh"
#include "reduce/cuda/launch.cuh"

namespace warpwright::detail::reduce::gpu {
namespace {

using exact::interval;
using exact::precise_interval;
using exact::triple_interval;

struct narrow_moments {
  struct state {
    precise_interval sum;
    precise_interval squares;
  };
  static constexpr bool estimates = true;
  static constexpr int resident_blocks = 3;
  static constexpr bool is_common = false;

  template <class Run>
  __device__ static state fold(Run& run) {
    return with_item_type<float, bfloat16, float16>(run, [&]<class Item>(Item) -> state {
      interval sum;
      interval squares;
      run.template for_each<Item>([&](Item item, int) {
        const auto value = static_cast<double>(item);
        sum = sum + value;
        squares = plus_product(squares, value, value);
      });
      // If this run's items are spread out, the whole slice's variance cannot cancel its errors.
      const bool is_spread = sum.up * sum.up < (1 - 0x1p-10) * run.kept() * squares.up;
      const result_array& results = run.job().results;
      const bool may_round = is_spread && results.type != dtype::f64;
      if ((squares.is_exact() || may_round) &&
          (sum.is_exact() || (may_round && exact::is_variance(results.operation))))
        return {as_estimate(sum), as_estimate(squares)};
      state total;
      run.template for_each_slowly<Item>([&](Item item, int) {
        const auto value = static_cast<double>(item);
        total.sum.add_small(value);
        total.squares.add_small(__dmul_rn(value, value));
      });
      return total;
    });
  }

  __device__ static state combine(const state& a, const state& b) {
    return {a.sum + b.sum, a.squares + b.squares};
  }

  __device__ static bool result(const state& total, std::int64_t count, const result_array& results,
                                std::int64_t place) {
    const auto spread = [&](double items) {
      return scaled_variance(total.sum, total.squares, items);
    };
    return write_moments(total.sum, total.squares, {1, 1}, spread, count, results, place);
  }
};

/// Tiny items are multiplied by this before they are squared, and huge ones are divided by it, so
/// that their squares neither underflow nor overflow.
constexpr double boost = 0x1p600;

/// The scale of a state. A `boosted` one has the sum of the items themselves, which is then exact.
enum class scaling : std::uint8_t { boosted, plain, shrunk };

__device__ precise_interval over_boost(const precise_interval& value) {
  const double high = value.high * (1 / boost);
  const interval rest = value.low + fma(-high, boost, value.high);
  return {high, {__dmul_rd(rest.down, 1 / boost), __dmul_ru(rest.up, 1 / boost)}};
}

struct wide_estimate {
  struct state {
    precise_interval sum;
    /// Or products.
    triple_interval squares;
    /// An empty state may count as boosted.
    scaling scale = scaling::boosted;
  };
  static constexpr bool estimates = true;
  static constexpr int resident_blocks = 3;
  static constexpr bool is_common = false;

  __device__ static state combine(state a, state b) {
    if (a.scale != b.scale) [[unlikely]] {
      if (a.scale < b.scale) {
        scale_down(a, b.scale);
      } else {
        scale_down(b, a.scale);
      }
    }
    return {a.sum + b.sum, a.squares + b.squares, a.scale};
  }

  __device__ static bool result(const state& total, std::int64_t count, const result_array& results,
                                std::int64_t place) {
    const bool is_boosted = total.scale == scaling::boosted;
    const auto spread = [&](double items) {
      const double scale = is_boosted ? boost : 1;
      const precise_interval& sum = total.sum;
      return scaled_variance({sum.high * scale, {sum.low.down * scale, sum.low.up * scale}},
                             total.squares, items);
    };
    const double unit = total.scale == scaling::shrunk ? boost : 1;
    return write_moments(total.sum, total.squares.in_two_terms(),
                         {unit, is_boosted ? 1 / boost : unit}, spread, count, results, place);
  }

 private:
  __device__ static void scale_down(state& total, scaling wanted) {
    if (wanted == scaling::shrunk) total.sum = over_boost(total.sum);
    // Two steps down leave nothing of any square.
    const double step = total.scale == scaling::plain || wanted == scaling::plain ? 1 / boost : 0;
    total.scale = wanted;
    triple_interval& squares = total.squares;
    const auto scaled = [&](double term) { return term * step * step; };
    const interval low = squares.rest.low;
    if (squares.high == 0 && squares.rest.high == 0 && low.down == 0 && low.up == 0) return;
    squares.high = scaled(squares.high);
    squares.rest.high = scaled(squares.rest.high);
    squares.rest.low = widened(interval{scaled(low.down), scaled(low.up)}, 4 * exact::least_f64);
  }
};

struct f64_moments : wide_estimate {
  template <class Run>
  __device__ static state fold(Run& run) {
    const tile_job& job = run.job();
    state total{.scale = scaling::plain};
    triple_interval& squares = total.squares;
    if (job.slices.has(factors_role)) {
      run.template for_each_pair<double>([&](double a, double b) { squares.add_product(a, b); });
    } else if (exact::moments_for(job.results.operation) == exact::moments::squares) {
      // Squares cannot cancel, so two terms are enough.
      precise_interval two;
      run.template for_each<double>([&](double item, int) {
        const double square = __dmul_rn(item, item);
        two.add_small(square);
        two.low = two.low + exact::plus_product({-square, -square}, item, item);
      });
      squares = {two.high, {0, two.low}};
    } else {
      run.template for_each<double>([&](double item, int) {
        total.sum.add_small(item);
        squares.add_product(item, item);
      });
    }

    const double size = size_of_squares(total);
    if (size >= 0x1p-800 && size < 0x1p900) [[likely]]
      return total;
    if (size == 0 && squares.rest.low.down == 0) return {total.sum, {}, scaling::boosted};
    // No square is negative, so only an item can have made their sum a NaN.
    if (isnan(squares.high) && !job.slices.has(factors_role))
      return {{NAN, {}}, {NAN, {}}, scaling::plain};
    return rescaled(run, total, size < 0x1p-800);
  }

 private:
  __device__ static double size_of_squares(const state& total) {
    const triple_interval& squares = total.squares;
    return fabs(squares.high) + fabs(squares.rest.high) + fabs(squares.rest.low.up);
  }

  /// Folds a run again whose squares were tiny, or else were huge or not finite.
  template <class Run>
  __device__ static state rescaled(Run& run, const state& plain, bool is_tiny) {
    const double scale = is_tiny ? boost : 1 / boost;
    state total{{}, {}, is_tiny ? scaling::boosted : scaling::shrunk};
    double special_sum = 0;
    double special_products = 0;
    bool underflows = false;
    run.template for_each_pair_slowly<double>([&](double a, double b) {
      special_sum += isfinite(a) ? 0 : a;
      special_products += isfinite(a) && isfinite(b) ? 0 : a * b;
      const double first = __dmul_rn(a, scale);
      const double second = __dmul_rn(b, scale);
      underflows |= first * boost != a || second * boost != b;
      total.sum.add_small(first);
      total.squares.add_product(first, second);
    });
    if (is_tiny) {
      total.sum = plain.sum;
      // Large products may have cancelled.
      return size_of_squares(total) < 0x1p900 ? total : plain;
    }
    if (special_products != 0)
      return {special_or_unbounded(special_sum), {special_products, {}}, scaling::plain};
    if (underflows) {
      // Each of a run's few thousand items lost under 2^-1074, and its factor is under 2^424.
      total.sum.low = widened(total.sum.low, 0x1p-1050);
      total.squares.rest.low = widened(total.squares.rest.low, 0x1p-626);
    }
    return total;
  }
};

/// A run's sums are exact integers, and are then cut into terms.
struct integer_moments : wide_estimate {
  template <class Run>
  __device__ static state fold(Run& run) {
    int128 sum = 0;
    // The low and the high 64 bits of the squares are summed apart.
    uint128 lows = 0;
    uint128 highs = 0;
    with_item_bits(run, [&]<class Bits>(Bits) {
      const integer_reader<Bits> read(run.job().slices.type);
      run_integer<Bits> own = 0;
      std::conditional_t<sizeof(Bits) <= 2, std::uint64_t, uint128> squares = 0;
      run.template for_each<Bits>([&](Bits item, int) {
        const run_integer<Bits> value = read(item);
        own += value;
        using word = unsigned_of_size<larger<std::size_t>(sizeof(Bits), 4)>;
        const auto size = static_cast<word>(value < 0 ? -value : value);
        squares += std::uint64_t{size} * size;
        if constexpr (sizeof(Bits) == 8) highs += multiply_high(size, size);
      });
      sum = own;
      lows = squares;
    });

    state total{as_estimate(sum), {}, scaling::plain};
    // Products of integers with a float result are rare, and are left to the exact sum.
    if (run.job().slices.has(factors_role)) total.squares.rest = exact::unbounded();
#pragma unroll 1
    for (int half = 1; half >= 0; --half, highs = lows) {
      if (highs == 0) continue;
      const exact::float_pair terms = in_two_f64(highs, half == 1 ? 0x1p64 : 1);
      total.squares.add(terms.high);
      total.squares.add(terms.low);
    }
    return total;
  }
};

}  // namespace

void sum_moments(const fold_call& call) {
  const dtype type = call.slices.type;
  if (!is_float(type)) return launch_fold(call, integer_moments{});
  type == dtype::f64 ? launch_fold(call, f64_moments{}) : launch_fold(call, narrow_moments{});
}

}  // namespace warpwright::detail::reduce::gpu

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

/// Tiny items are multiplied by this before they are squared, so that their squares do not
/// underflow.
constexpr double boost = 0x1p600;

struct wide_estimate {
  struct state {
    precise_interval sum;
    /// Or products.
    triple_interval squares;
    /// Whether `squares` is of the items themselves. An empty state may count as boosted.
    bool is_plain = false;
  };
  static constexpr bool estimates = true;
  static constexpr int resident_blocks = 3;
  static constexpr bool is_common = false;

  __device__ static state combine(state a, state b) {
    if (a.is_plain != b.is_plain) [[unlikely]] {
      if (!a.is_plain) unboost(a.squares);
      if (!b.is_plain) unboost(b.squares);
    }
    return {a.sum + b.sum, a.squares + b.squares, a.is_plain || b.is_plain};
  }

  __device__ static bool result(const state& total, std::int64_t count, const result_array& results,
                                std::int64_t place) {
    const auto spread = [&](double items) {
      const double scale = total.is_plain ? 1 : boost;
      const precise_interval& sum = total.sum;
      return scaled_variance({sum.high * scale, {sum.low.down * scale, sum.low.up * scale}},
                             total.squares, items);
    };
    return write_moments(total.sum, total.squares.in_two_terms(),
                         {1, total.is_plain ? 1 : 1 / boost}, spread, count, results, place);
  }

 private:
  __device__ static void unboost(triple_interval& squares) {
    const auto scaled = [](double term) { return term * (1 / boost) * (1 / boost); };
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
    state total{.is_plain = true};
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

    const double size = fabs(squares.high) + fabs(squares.rest.high) + fabs(squares.rest.low.up);
    if (size >= 0x1p-800 && size < 0x1p900) [[likely]]
      return total;
    if (size < 0x1p-800) return boosted(run, total, size);
    // No square is negative, so only an item can have made their sum a NaN.
    if (isnan(squares.high) && !job.slices.has(factors_role)) return {{NAN, {}}, {NAN, {}}, true};
    double sum = 0;
    double products = 0;
    run.template for_each_pair_slowly<double>([&](double a, double b) {
      sum += isfinite(a) ? 0 : a;
      products += isfinite(a) && isfinite(b) ? 0 : a * b;
    });
    const precise_interval special = special_or_unbounded(products);
    return {special_or_unbounded(sum), {special.high, {0, special.low}}, true};
  }

 private:
  template <class Run>
  __device__ static state boosted(Run& run, const state& plain, double size) {
    state total{plain.sum, {}, false};
    if (size == 0 && plain.squares.rest.low.down == 0) return total;
    run.template for_each_pair_slowly<double>(
        [&](double a, double b) { total.squares.add_product(a * boost, b * boost); });
    // Large products may have cancelled.
    if (fabs(total.squares.high) + fabs(total.squares.rest.low.up) < 0x1p900) return total;
    return plain;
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

    state total{as_estimate(sum), {}, true};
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

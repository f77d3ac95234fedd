#include <algorithm>
#include <cfloat>
#include <cmath>
#include <limits>
#include <random>

#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(sums);

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

struct float_limits {
  dtype type;
  int precision;
  int tiny;  ///< The smallest subnormal is 2^tiny.
  int top;   ///< Finite values are below 2^top.

  /// The value just below 2^exponent, which has every bit set.
  double below(int exponent) const { return std::ldexp(1 - std::ldexp(1.0, -precision), exponent); }
};

constexpr std::array all_limits{
    float_limits{dtype::f16, 11, -24, 16}, float_limits{dtype::bf16, 8, -133, 128},
    float_limits{dtype::f32, 24, -149, 128}, float_limits{dtype::f64, 53, -1074, 1024}};

/// The sum in the items' own type, with the items side by side and then far apart among zeros.
void expect_sum(const context& ctx, dtype type, const std::vector<double>& values, double wanted) {
  for (const std::size_t gap : {1, 40001}) {
    std::vector<double> spread(((values.size() - 1) * gap) + 1);
    for (std::size_t i = 0; i < values.size(); ++i) spread[i * gap] = values[i];
    EXPECT_EQ(reduce_copy(ctx, floats(type, spread).view(), op::sum, {.output = type}).front(),
              scalar::at(type, floats(type, {wanted}).bytes().data()))
        << ::testing::PrintToString(values) << " at gaps of " << gap;
  }
}

TEST_P(sums, cancellation_loses_nothing) {
  expect_sum(ctx(), dtype::f32, {1e30, 1, -1e30}, 1);
  for (const float_limits& limits : all_limits) {
    const double largest = limits.below(limits.top);
    const double tiny = std::ldexp(1.0, limits.tiny);
    expect_sum(ctx(), limits.type, {largest, -tiny, -largest}, -tiny);
  }
}

TEST_P(sums, ties_go_to_even_unless_a_far_bit_breaks_them) {
  expect_sum(ctx(), dtype::f32, {0x1p24, 1, 0x1p-100}, 16777218);
  for (const float_limits& limits : all_limits) {
    const double tiny = std::ldexp(1.0, limits.tiny);
    for (const double sign : {1, -1}) {
      const double even = sign * std::ldexp(1.0, limits.precision);
      expect_sum(ctx(), limits.type, {even, sign}, even);
      expect_sum(ctx(), limits.type, {even, sign, sign * tiny}, even + (2 * sign));
      expect_sum(ctx(), limits.type, {even, 3 * sign}, even + (4 * sign));
      expect_sum(ctx(), limits.type, {even, 3 * sign, -sign * tiny}, even + (2 * sign));
    }
  }
}

TEST_P(sums, only_the_result_can_overflow) {
  expect_sum(ctx(), dtype::f32, {3e38, 3e38, -3e38}, 3e38);
  for (const float_limits& limits : all_limits) {
    const double largest = limits.below(limits.top);
    const double half_ulp = std::ldexp(1.0, limits.top - limits.precision - 1);
    expect_sum(ctx(), limits.type, {largest, largest, -largest}, largest);
    expect_sum(ctx(), limits.type, {-largest, -largest}, -infinity);
    expect_sum(ctx(), limits.type, {largest, half_ulp}, infinity);
    expect_sum(ctx(), limits.type, {largest, half_ulp, -std::ldexp(1.0, limits.tiny)}, largest);
  }
}

TEST_P(sums, subnormals_count_and_zero_is_positive) {
  for (const float_limits& limits : all_limits) {
    const double tiny = std::ldexp(1.0, limits.tiny);
    const double least_normal = std::ldexp(tiny, limits.precision - 1);
    expect_sum(ctx(), limits.type, {tiny, tiny, tiny}, 3 * tiny);
    expect_sum(ctx(), limits.type, {least_normal, -tiny}, least_normal - tiny);
    expect_sum(ctx(), limits.type, {-0.0, -0.0}, 0.0);
    expect_sum(ctx(), limits.type, {-1, 1}, 0.0);
  }
}

TEST_P(sums, non_finite_items_decide_the_result) {
  for (const float_limits& limits : all_limits) {
    const double largest = limits.below(limits.top);
    expect_sum(ctx(), limits.type, {1, nan, infinity}, nan);
    expect_sum(ctx(), limits.type, {-nan, 1}, nan);
    expect_sum(ctx(), limits.type, {infinity, 1, -infinity}, nan);
    expect_sum(ctx(), limits.type, {largest, largest, -infinity}, -infinity);
    for (const auto& values : std::vector<std::vector<double>>{
             {1, infinity}, {-infinity, infinity}, {nan, 2}, {-infinity}}) {
      EXPECT_TRUE(agrees(ctx(), floats(limits.type, values).view(), exact_ops()));
    }
  }
  const std::vector<std::uint64_t> nan_in_low_word{0x7ff0000000000001};
  EXPECT_EQ(reduce_copy(ctx(), {nan_in_low_word.data(), dtype::f64, 1, device_kind::cpu}, op::sum),
            just(nan));
}

TEST_P(sums, many_halves_do_not_stall) {
  const std::vector items(1 << 20, float16(0.001));
  EXPECT_EQ(reduce_copy(ctx(), host_array(items), op::sum), just(1049.F));
}

TEST_P(sums, empty_arrays_give_zero_and_no_mean) {
  for (const dtype type : all_dtypes) {
    const array_view nothing{nullptr, type, {3, 0}, GetParam()};
    EXPECT_EQ(reduce_resident(ctx(), nothing, op::sum).front().bits, 0);
    EXPECT_EQ(reduce_resident(ctx(), nothing, op::sum_of_squares).front().bits, 0);
    EXPECT_TRUE(std::isnan(reduce_resident(ctx(), nothing, op::mean).front().value()));
    EXPECT_TRUE(std::isnan(reduce_resident(ctx(), nothing, op::var).front().value()));
  }
}

TEST_P(sums, round_once_into_any_float_type) {
  for (const dtype input : all_dtypes) {
    for (const distribution kind : {distribution::gaussian, distribution::wide}) {
      const dense_array items = generate(input, 777, kind);
      for (const dtype output : float_dtypes)
        EXPECT_TRUE(agrees(ctx(), items.view(), exact_ops(), {.output = output}));
    }
  }
  // Through f32 this would be a tie, and go down.
  const std::vector near_tie{2048.0, 1.0, 0x1p-40};
  EXPECT_EQ(reduce_copy(ctx(), host_array(near_tie), op::sum, {.output = dtype::f16}),
            just(float16(2050.0)));
}

// Items with every bit set, as far apart as each fast path allows and a little further, fill the
// levels to their limit. The largest are cancelled afterwards, so that a lost low bit shows.
TEST_P(sums, hold_at_every_spread_of_exponents) {
  for (const float_limits& limits : all_limits) {
    for (int spread = 0; spread < std::min(90, limits.top - limits.tiny - limits.precision);
         ++spread) {
      const int low = std::max(-40, limits.tiny + limits.precision);
      const double sign = spread % 2 == 0 ? 1 : -1;
      std::vector<double> values(4096, sign * limits.below(low + spread));
      std::fill(values.begin() + 2048, values.end(), -values[0]);
      for (const int i : {5, 1029}) {
        values[i] = limits.below(low);
        values[2048 + i] = 0;
      }
      ASSERT_TRUE(agrees(ctx(), floats(limits.type, values).view(), {op::sum, op::sum_and_squares},
                         {.output = dtype::f64}))
          << spread;
    }
  }
}

TEST_P(sums, hold_at_every_scale) {
  const dense_array normal = generate(dtype::f64, 600, distribution::gaussian);
  for (const float_limits& limits : all_limits) {
    for (int exponent = limits.top - 2; exponent >= limits.tiny;
         exponent -= limits.top > 128 ? 7 : 3) {
      std::vector<double> values;
      for (const double value : normal.items<double>())
        values.push_back(std::ldexp(value, exponent));
      ASSERT_TRUE(
          agrees(ctx(), floats(limits.type, values).view(), exact_ops(), {.output = dtype::f64}))
          << exponent;
    }
  }
}

TEST_P(sums, a_shuffled_array_and_its_negation_leave_the_one_extra_item) {
  for (const float_limits& limits : all_limits) {
    for (const distribution kind : all_distributions) {
      const dense_array half = generate(limits.type, 70000, kind);
      const double tiny = std::ldexp(1.0, limits.tiny);
      std::vector<double> values{tiny};
      for (std::size_t i = 0; i < half.bytes().size(); i += size_of(limits.type)) {
        values.push_back(static_cast<double>(scalar::at(limits.type, &half.bytes()[i]).value()));
        values.push_back(-values.back());
      }
      std::ranges::shuffle(values, std::mt19937(1));
      EXPECT_EQ(
          reduce_copy(ctx(), floats(limits.type, values).view(), op::sum, {.output = dtype::f64}),
          just(tiny));
    }
  }
}

// With one warp, each thread takes more items than its bins hold, and each digit wraps many times.
TEST_P(sums, a_thread_can_take_any_number_of_items) {
  for (const dtype type : {dtype::bf16, dtype::f32, dtype::f64}) {
    std::vector<double> values(300000, 0x1.fep16);
    for (std::size_t i = 0; i < values.size(); i += 61) values[i] = 0x1.02p-100;
    EXPECT_TRUE(agrees(ctx(), floats(type, values).view(), exact_ops(),
                       {.output = dtype::f64, .options = {.blocks = 1, .threads = 32}}));
  }
}

TEST_P(sums, integers_wrap_at_64_bits_and_are_exact_as_floats) {
  const std::vector<std::int64_t> large(4, std::numeric_limits<std::int64_t>::max());
  EXPECT_EQ(reduce_copy(ctx(), host_array(large), op::sum), just(std::int64_t{-4}));
  EXPECT_EQ(reduce_copy(ctx(), host_array(large), op::sum, {.output = dtype::f64}), just(0x1p65));
  EXPECT_EQ(reduce_copy(ctx(), host_array(large), op::sum_of_squares), just(0x1p128));
  EXPECT_EQ(reduce_copy(ctx(), host_array(large), op::sum_of_squares, {.output = dtype::u64}),
            just(std::uint64_t{4}));
  for (const dtype type : all_dtypes) {
    dispatch(type, [&]<class T>() {
      if constexpr (std::is_integral_v<T>) {
        for (const T extreme : {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()}) {
          const std::vector items(70001, extreme);
          EXPECT_TRUE(agrees(ctx(), host_array(items), exact_ops()));
          EXPECT_TRUE(agrees(ctx(), host_array(items), {op::sum, op::sum_and_squares},
                             {.output = dtype::i64}));
        }
      }
    });
  }
}

TEST_P(sums, mean_and_var_survive_a_mean_that_dwarfs_the_spread) {
  const std::vector<double> values{1e15 + 4, 1e15 + 7, 1e15 + 13, 1e15 + 16};
  EXPECT_EQ(reduce_copy(ctx(), host_array(values), op::mean), just(1e15 + 10));
  EXPECT_EQ(reduce_copy(ctx(), host_array(values), op::var), just(22.5));
  EXPECT_EQ(reduce_copy(ctx(), host_array(values), op::var, {.options = {.ddof = 1}}), just(30.0));
  EXPECT_EQ(reduce_copy(ctx(), host_array(values), op::var, {.options = {.ddof = 4}}), just(nan));
  for (const double constant : {0.1, DBL_MAX, -DBL_TRUE_MIN}) {
    const std::vector same(100003, constant);
    EXPECT_EQ(reduce_copy(ctx(), host_array(same), op::mean), just(constant));
    EXPECT_EQ(reduce_copy(ctx(), host_array(same), op::var), just(0.0));
  }
}

TEST_P(sums, a_plain_sum_keeps_its_bound_and_ignores_the_address) {
  for (const dtype type : float_dtypes) {
    const dense_array items = generate(type, 100003, distribution::gaussian);
    const scalar got = reduce_copy(ctx(), items.view(), op::plain_sum).front();
    const scalar exact = reference::reduce(items.view(), op::sum, dtype::f64).front();
    EXPECT_LE(std::abs(got.value() - exact.value()),
              std::min(0.01, reference::plain_sum_bound(items.view())));
    for (const std::size_t offset : {1, 2, 4, 8}) {
      EXPECT_EQ(reduce_copy(ctx(), items.view(), op::plain_sum, {.offset = offset}).front(), got);
    }
  }
}

TEST_P(sums, calls_that_wait_return_the_value) {
  const guarded input(ctx(), bytes_of(std::array{3.F, -1.F, 4.F, 2.F}));
  const typed_view<const float> items = input.view<const float>(4);
  EXPECT_EQ(sum<float>(ctx(), items), 8);
  EXPECT_EQ(sum_of_squares<double>(ctx(), items), 30);
  EXPECT_EQ(sum_and_squares<float>(ctx(), items), (std::array{8.F, 30.F}));
  EXPECT_EQ(mean<float>(ctx(), items), 2);
  EXPECT_EQ(var<double>(ctx(), items), 3.5);
  EXPECT_EQ(var<double>(ctx(), items, 1), 14.0 / 3);
  EXPECT_EQ(min<float>(ctx(), items), -1);
  EXPECT_EQ(max<float>(ctx(), items), 4);
  EXPECT_EQ(argmin(ctx(), items), 1);
  EXPECT_EQ(argmax(ctx(), items), 2);
}

}  // namespace
}  // namespace warpwright::testing

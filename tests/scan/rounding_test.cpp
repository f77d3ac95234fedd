// Every output of a float scan is the correctly rounded sum of its prefix.

#include <cmath>
#include <limits>

#include "reference/running_sums.hpp"
#include "tests/support/drawing.hpp"
#include "tests/support/products.hpp"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(rounded_scans);
WARPWRIGHT_DEVICE_SUITE(rounded_scan_kernels);

using list = std::vector<double>;
using reference::hard_to_round;

list sums_of(const context& ctx, dtype type, const list& values, const placed_cut* cut = nullptr) {
  return values_of(scan_copy(ctx, floats(type, values), cut));
}

TEST_P(rounded_scans, lose_nothing_to_cancellation_or_overflow) {
  list cancelling(16);
  cancelling[3] = 1e30;
  cancelling[4] = -1e30;
  cancelling[5] = 1;
  EXPECT_EQ(sums_of(ctx(), dtype::f32, cancelling).back(), 1);
  list large{-1e308, 0, 1e308, 1e308};
  large.resize(16);
  EXPECT_EQ(sums_of(ctx(), dtype::f64, large).back(), 1e308);
  EXPECT_EQ(sums_of(ctx(), dtype::f64, {1e308, 1e308, 5e-324, -1e308, -1e308}),
            (list{1e308, HUGE_VAL, HUGE_VAL, 1e308, 5e-324}));
}

TEST_P(rounded_scans, break_a_tie_by_the_least_of_items) {
  for (const auto& [type, half, tiny] : {std::tuple{dtype::f16, 0x1p-11, 0x1p-24},
                                         {dtype::bf16, 0x1p-8, 0x1p-133},
                                         {dtype::f32, 0x1p-24, 0x1p-149},
                                         {dtype::f64, 0x1p-53, 0x1p-1074}}) {
    const double next = 1 + (2 * half);
    EXPECT_EQ(sums_of(ctx(), type, {1, half, tiny, -tiny, -tiny}), (list{1, 1, next, 1, 1}));
    // The same, with each item in a tile of its own.
    list apart(100'001);
    apart[0] = tiny;
    apart[25'000] = 1;
    apart[50'000] = half;
    apart[100'000] = -tiny;
    const list sums = sums_of(ctx(), type, apart);
    EXPECT_EQ(sums[99'999], next) << name(type);
    EXPECT_EQ(sums[100'000], 1) << name(type);
  }
}

TEST_P(rounded_scans, of_weights_never_fall_and_never_move_at_a_zero) {
  list even(8193, 0.7);
  even.back() = 0;
  list sparse = values_of(generate(dtype::f64, 1 << 22, distribution::unit));
  for (double& weight : sparse) weight = weight < 0.5 ? 0 : std::exp(-40 * weight);
  for (const list& weights : {even, sparse}) {
    const list sums = sums_of(ctx(), dtype::f64, weights);
    for (std::size_t i = 1; i < sums.size(); ++i)
      ASSERT_TRUE(weights[i] == 0 ? sums[i] == sums[i - 1] : sums[i] >= sums[i - 1]) << i;
  }
}

TEST_P(rounded_scans, of_equal_rows_are_equal) {
  constexpr int length = 50'257;
  const placed_cut rows = placed_cut::along_axis(2, length, 1);
  const list sums = sums_of(ctx(), dtype::f64, list(2 * length, 0.1), &rows);
  EXPECT_TRUE(std::equal(sums.begin(), sums.begin() + length, sums.begin() + length));
}

TEST_P(rounded_scans, of_zeros_are_positive) {
  for (const dtype type : float_dtypes)
    EXPECT_TRUE(scan_agrees(ctx(), floats(type, {-0.0, -0.0, -1, 1, -0.0}), nullptr));
}

placed_cut any_cut(const context& ctx, std::int64_t items) {
  const std::int64_t columns = any_of(std::array{1, 1, 1, 1, 2, 3, 5, 16, 37, 70, 300});
  const std::vector<std::int64_t> lengths = any_lengths(items / columns);
  if (columns == 1 && between(0, 1) == 0) return placed_cut::by_offsets(ctx, offsets_for(lengths));
  const std::int64_t length =
      between(0, 1) == 0 ? lengths[0] : between<std::int64_t>(1, items / columns);
  const auto most =
      std::clamp<std::int64_t>(items / (columns * std::max<std::int64_t>(length, 1)), 1, 50);
  return placed_cut::along_axis(between<std::int64_t>(1, most), length, columns);
}

TEST_P(rounded_scans, match_mpfr_on_any_cut_of_hard_items) {
  for (const dtype type : float_dtypes) {
    EXPECT_TRUE(rc::check([&] {
      const placed_cut cut = any_cut(ctx(), any_of(std::array{3000, 3000, 100'000}));
      const auto seed = between<std::uint64_t>(0, 1 << 30);
      const dense_array items =
          between(0, 3) > 0
              ? hard_to_round(type, cut.items(), seed)
              : generate(type, cut.items(),
                         any_of(std::array{distribution::wide, distribution::any_finite}), seed);
      const dtype wider = any_of(float_dtypes);
      require(
          scan_agrees(ctx(), items, &cut,
                      {.output = size_of(wider) > size_of(type) ? wider : type,
                       .options = {.exclusive = between(0, 1) == 1, .reverse = between(0, 3) == 0},
                       .offset = between<std::size_t>(0, 1),
                       .in_place = between(0, 2) == 0}));
    }));
  }
}

TEST_P(rounded_scans, match_mpfr_through_every_level_of_tiles) {
  const std::int64_t count = on_gpu() ? 14'400'000 : 300'000;
  const placed_cut cuts[] = {
      placed_cut::along_axis(1, count, 1), placed_cut::along_axis(1, count / 18, 18),
      placed_cut::by_offsets(ctx(), offsets_for({count / 9, 7, count / 2, count / 3}))};
  for (const dtype type : {dtype::f32, dtype::f64}) {
    // The second half cancels the first, so late outputs need every bit of every tile.
    const dense_array items = generate(type, count, distribution::wide);
    dispatch(type, [&]<class T>() {
      if constexpr (std::is_floating_point_v<T>) {
        const std::span values = items.items<T>();
        for (std::int64_t i = 0; i < count / 2; ++i)
          values[(count / 2) + i] = i % 1000 < 997 || std::abs(values[i]) > 1e-20 ? -values[i] : 0;
        std::reverse(values.begin() + (count / 2), values.end());
      }
    });
    for (const placed_cut& cut : cuts)
      EXPECT_TRUE(scan_agrees(ctx(), items, &cut, {.in_place = true}));
    EXPECT_TRUE(scan_agrees(ctx(), hard_to_round(type, count, 5), &cuts[1]));
  }
}

TEST_P(rounded_scans, match_mpfr_on_likelihoods_with_a_late_tie) {
  constexpr std::int64_t count = 150'001;
  const placed_cut cuts[] = {placed_cut::along_axis(1, count, 1),
                             placed_cut::along_axis(30, count / 30, 1)};
  for (const auto& [type, least, half] :
       {std::tuple{dtype::f32, -100.0, 0x1p-24}, {dtype::f64, -740.0, 0x1p-53}}) {
    list values = values_of(generate(dtype::f64, count, distribution::unit));
    for (double& each : values) each = std::exp(least * (0.6 + (0.4 * each)));
    // Only the exact sum of all the tiny items can round the sums that follow.
    values[70'000] = 0x1p100;
    values[70'001] = 0x1p100 * half;
    for (const placed_cut& cut : cuts) {
      values.resize(cut.items());
      for (const bool in_place : {false, true}) {
        EXPECT_TRUE(scan_agrees(ctx(), floats(type, values), &cut,
                                {.options = {.exclusive = in_place}, .in_place = in_place}));
      }
    }
  }
}

TEST_P(rounded_scans, match_mpfr_past_infinities_and_nans_in_long_rows) {
  constexpr std::int64_t count = 120'000;
  const placed_cut cuts[] = {placed_cut::along_axis(1, count, 1),
                             placed_cut::along_axis(40, count / 40, 1),
                             placed_cut::along_axis(1, count / 8, 8)};
  const list specials{HUGE_VAL, HUGE_VAL, -HUGE_VAL, std::nan("")};
  for (const dtype type : float_dtypes) {
    for (const std::int64_t gap : {1, 750, 1001, 29'000}) {
      list values = values_of(generate(type, count, distribution::unit));
      for (std::int64_t i = 1; i * gap < count; ++i) values[i * gap] = specials[(i - 1) % 4];
      for (const placed_cut& cut : cuts) {
        for (const bool exclusive : {false, true}) {
          EXPECT_TRUE(scan_agrees(ctx(), floats(type, values), &cut,
                                  {.options = {.exclusive = exclusive}, .in_place = gap % 2 == 1}));
        }
      }
    }
  }
}

TEST_P(rounded_scans, match_mpfr_on_rows_of_a_few_items) {
  for (const dtype type : float_dtypes) {
    for (const std::int64_t length : {1, 2, 3, 7, 8, 9, 130, 512}) {
      const placed_cut rows = placed_cut::along_axis(40'003 / length, length, 1);
      const dense_array items = generate(type, rows.items(), distribution::gaussian);
      set_item(items, 20'000, length % 2 == 0 ? HUGE_VAL : 0x1p-120);
      EXPECT_TRUE(scan_agrees(ctx(), items, &rows,
                              {.options = {.exclusive = length % 3 == 0}, .in_place = length > 3}));
    }
  }
}

TEST_P(rounded_scan_kernels, of_each_kind_on_hard_items) {
  const placed_cut cuts[] = {placed_cut::along_axis(1, 100'000, 1),
                             placed_cut::along_axis(1, 6000, 17),
                             placed_cut::along_axis(3, 100, 40), placed_cut::along_axis(2, 20, 300),
                             placed_cut::by_offsets(ctx(), offsets_for({3, 40'000, 0, 5, 20'000}))};
  for (const dtype type : {dtype::bf16, dtype::f32, dtype::f64}) {
    for (const placed_cut& cut : cuts) {
      for (std::uint64_t seed = 0; seed < 4; ++seed)
        EXPECT_TRUE(scan_agrees(ctx(), hard_to_round(type, cut.items(), seed), &cut,
                                {.in_place = seed == 0}));
    }
  }
}

TEST_P(rounded_scans, take_little_scratch) {
  constexpr std::int64_t count = 3 << 24;
  for (const dtype type : float_dtypes) {
    const buffer memory(ctx(), count * size_of(type));
    for (const std::int64_t columns : {1, 3, 12, 16, 96, 4096}) {
      const output_view both = memory.view(type, {count / columns, columns});
      EXPECT_LT(scratch_bytes(
                    ctx(), [&](const context& dry) { segmented_scan(dry, both, axis{0}, both); }),
                (memory.bytes() * 3 / 100) + (1 << 20))
          << name(type) << ", " << columns;
    }
  }
}

}  // namespace
}  // namespace warpwright::testing

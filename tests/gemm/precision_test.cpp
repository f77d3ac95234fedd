// The f32 default, at sizes where Hopper splits its inputs, and the faster modes.

#include <cmath>
#include <limits>

#include "tests/support/products.hpp"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(f32_products);

using limits = std::numeric_limits<float>;

void scale(const dense_array& items, int exponent) {
  for (float& item : items.items<float>()) item = std::ldexp(item, exponent);
}

double error_of(const dense_array& result, const product_case& each, const product_data& data) {
  return reference::exact_rows(data.product(each)).compare(result, precision::full).error;
}

double chain_error(const product_case& each, const product_data& data) {
  return error_of(fma_chain(data.product(each), dtype::f32), each, data);
}

TEST_P(f32_products, times_the_identity_any_finite_matrix_is_itself) {
  const product_case each{dtype::f32, 400, 400, 400};
  for (const distribution kind :
       {distribution::gaussian, distribution::spread, distribution::any_finite}) {
    product_data data = random_data(each, kind);
    const std::array edges{limits::max(),    -limits::max(), limits::min(), limits::denorm_min(),
                           0x1.fffffcp-127F, 0x1.fffffep0F,  0x1.00ff02p0F, 0x1.fffffep81F};
    for (std::size_t i = 0; i < edges.size(); ++i) data.a.items<float>()[i * 407] = edges[i];
    set_all(data.b, 0);
    for (int i = 0; i < 400; ++i) set_item(data.b, i * 401, 1);
    EXPECT_TRUE(same_items(multiply_placed(ctx(), each, data), data.a));
    std::swap(data.a, data.b);
    EXPECT_TRUE(same_items(multiply_placed(ctx(), each, data), data.b));
  }
}

TEST_P(f32_products, small_integers_multiply_exactly) {
  const product_case each{dtype::f32, 40, 200, 500};
  const product_data data = integer_data(each, 180);
  EXPECT_EQ(error_of(multiply_placed(ctx(), each, data), each, data), 0);

  set_all(data.a, 0);
  set_all(data.b, 2049);
  for (const int k : {0, 77, 499}) set_item(data.a, k, 2049);
  EXPECT_EQ(values_of(multiply_placed(ctx(), each, data))[0], 3.0 * 2049 * 2049);
}

TEST_P(f32_products, the_default_is_no_worse_than_a_plain_loop_at_any_scale) {
  for (const auto& [n, k] : {std::pair{130, 384}, {130, 2100}, {20, 2100}}) {
    const product_case each{dtype::f32, 12, n, k};
    for (const distribution kind :
         {distribution::gaussian, distribution::unit, distribution::spread}) {
      // Near the largest f32, with subnormal inputs, and with subnormal results.
      for (const auto& [of_a, of_b] :
           {std::pair{0, 0}, {90, -40}, {26, 26}, {-135, 90}, {-70, -70}}) {
        const product_data data = random_data(each, kind);
        scale(data.a, of_a);
        scale(data.b, of_b);
        EXPECT_LE(error_of(multiply_placed(ctx(), each, data), each, data), chain_error(each, data))
            << each << ", " << name(kind) << ", scaled by " << of_a << " and " << of_b;
      }
    }
  }
}

TEST_P(f32_products, rows_may_span_the_whole_range) {
  const product_case each{dtype::f32, 20, 140, 400};
  for (const int top : {100, 125}) {
    const product_data data = random_data(each, distribution::unit);
    // Every term is near 1, so that no item may be lost beside a larger one.
    const auto exponent = [&](std::int64_t k) { return top - static_cast<int>(k % (top + 126)); };
    for (std::int64_t i = 0; i < data.a.count(); ++i)
      set_item(data.a, i, std::ldexp(data.a.items<float>()[i], exponent(i % each.k)));
    for (std::int64_t i = 0; i < data.b.count(); ++i)
      set_item(data.b, i, std::ldexp(data.b.items<float>()[i], -exponent(i / each.n)));
    EXPECT_LE(error_of(multiply_placed(ctx(), each, data), each, data), chain_error(each, data));
  }
}

TEST_P(f32_products, infinities_and_nans_land_where_a_plain_loop_puts_them) {
  for (const precision mode : {precision::full, precision::f16x3}) {
    for (const auto& [n, k] : {std::pair{150, 400}, {150, 2100}, {20, 2100}}) {
      for (const placing& lying : {placing{}, aligned_columns}) {
        const product_case each{.input = dtype::f32,
                                .m = 40,
                                .n = n,
                                .k = k,
                                .options = {.alpha = -2, .beta = 0.5, .precision = mode},
                                .c = lying,
                                .batches = 2};
        const product_data data = random_data(each);
        set_item(data.a, (3 * k) + 5, limits::infinity());
        set_item(data.a, (59 * k) + k - 1, limits::quiet_NaN());
        set_item(data.b, (5 * n) + 7, 0);
        set_item(data.b, (5 * n) + 8, limits::denorm_min());
        set_item(data.b, (200 * n) + n - 1, -limits::infinity());
        // Products that overflow, of both signs and far apart.
        for (const auto& [place, sign] : {std::pair{10, 1}, {k - 10, -1}}) {
          set_item(data.a, (30 * k) + place, sign * 1e30);
          set_item(data.b, (place * n) + 11, 1e30 + (place * 1e27));
        }
        const std::vector<double> got = values_of(multiply_placed(ctx(), each, data));
        const std::vector<double> wanted = values_of(fma_chain(data.product(each), dtype::f32));
        for (std::size_t i = 0; i < got.size(); ++i) {
          const bool beside_huge = i / n == 30 || (i % n == 11 && i / n < 40);
          // Those two products overflow in different slabs.
          if (i == (30 * static_cast<std::size_t>(n)) + 11) {
            ASSERT_FALSE(std::isfinite(got[i]));
            continue;
          }
          const double slack = beside_huge ? 1e27 : 1e-2;
          ASSERT_TRUE(std::isnan(wanted[i])
                          ? std::isnan(got[i])
                          : got[i] == wanted[i] || std::abs(got[i] - wanted[i]) < slack)
              << "item " << i << " is " << got[i] << ", not " << wanted[i] << " in " << each;
        }
      }
    }
  }
}

TEST_P(f32_products, f16x3_takes_rows_and_columns_of_any_magnitude) {
  const product_case each{dtype::f32, 60, 150, 1000, {.precision = precision::f16x3}};
  for (const auto& [of_a, of_b] :
       {std::pair{0, 0}, {120, -120}, {-120, 110}, {-140, 100}, {-50, -50}}) {
    const product_data data = random_data(each);
    for (std::int64_t i = 0; i < data.a.count(); ++i)
      set_item(data.a, i,
               std::ldexp(data.a.items<float>()[i], of_a - static_cast<int>(i / each.k % 5)));
    for (std::int64_t i = 0; i < data.b.count(); ++i)
      set_item(data.b, i,
               std::ldexp(data.b.items<float>()[i], of_b - static_cast<int>(i % each.n % 3)));
    EXPECT_LE(error_of(multiply_placed(ctx(), each, data), each, data), chain_error(each, data))
        << of_a << ' ' << of_b;
  }
}

TEST_P(f32_products, tf32_rounds_its_inputs_to_nearest) {
  // Truncation would make a sum of positive terms short by about 2^-11.
  const product_case each{dtype::f32, 40, 150, 1000, {.precision = precision::tf32}};
  const product_data data = random_data(each, distribution::unit);
  EXPECT_LT(error_of(multiply_placed(ctx(), each, data), each, data), 0x1p-14);
}

}  // namespace
}  // namespace warpwright::testing

// The reference judges everything else, so it is itself checked against MPFR item by item.

#include <mpfr.h>

#include <cmath>
#include <limits>

#include "reference/matrix_product.hpp"
#include "reference/rounding.hpp"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

/// The sum of the items to the given power, with bits to spare for the square of any f64.
mpq_class mpfr_power_sum(const dense_array& items, int power) {
  mpfr_t total;
  mpfr_t term;
  mpfr_init2(total, 4400);
  mpfr_init2(term, 128);
  mpfr_set_zero(total, 1);
  for (std::size_t i = 0; i < items.bytes().size(); i += size_of(items.type())) {
    mpfr_set_ld(term, scalar::at(items.type(), &items.bytes()[i]).value(), MPFR_RNDN);
    EXPECT_EQ(mpfr_pow_ui(term, term, power, MPFR_RNDN), 0);
    EXPECT_EQ(mpfr_add(total, total, term, MPFR_RNDN), 0);
  }
  mpq_class exact;
  mpfr_get_q(exact.get_mpq_t(), total);
  mpfr_clear(total);
  mpfr_clear(term);
  return exact;
}

TEST(reference, sums_as_mpfr_does_item_by_item) {
  for (const dtype type : all_dtypes) {
    for (const distribution kind : all_distributions) {
      const dense_array items = generate(type, 1000, kind);
      const std::vector wanted{reference::round_to(dtype::f64, mpfr_power_sum(items, 1)),
                               reference::round_to(dtype::f64, mpfr_power_sum(items, 2))};
      EXPECT_EQ(reference::reduce(items.view(), op::sum_and_squares, dtype::f64), wanted);
    }
  }
}

TEST(reference, rounds_to_f32_as_the_processor_does) {
  const dense_array values = generate(dtype::f64, 5000, distribution::wide);
  for (const double value : values.items<double>()) {
    for (const double scaled : {value * 0x1p-60, value * 0x1p40}) {
      ASSERT_EQ(reference::round_to(dtype::f32, scaled), scalar::of(static_cast<float>(scaled)));
    }
  }
}

/// Checks every value against its definition, and the rounding of each midpoint and its neighbours.
template <class Half>
void check_conversions(int fraction_bits, int bias) {
  const auto value_of = [&](int bits) {
    const int field = bits >> fraction_bits;
    const int fraction = bits % (1 << fraction_bits);
    return std::ldexp(field == 0 ? 2 * fraction : fraction + (1 << fraction_bits),
                      field - bias - fraction_bits);
  };
  const int infinity = ((2 * bias) + 1) << fraction_bits;
  for (int bits = 0; bits < infinity; ++bits) {
    const double value = value_of(bits);
    const double middle = (value + value_of(bits + 1)) / 2;
    ASSERT_EQ(Half(value).bits, bits);
    ASSERT_EQ(Half(-value).bits, bits + 0x8000);
    ASSERT_EQ(static_cast<double>(Half(-value)), -value);
    ASSERT_EQ(Half(middle).bits, bits + (bits % 2));
    ASSERT_EQ(Half(std::nextafter(middle, 0.0)).bits, bits);
    ASSERT_EQ(Half(std::nextafter(middle, INFINITY)).bits, bits + 1);
    ASSERT_EQ(reference::round_to(dtype_of<Half>, middle), scalar::of(Half(middle)));
  }
  EXPECT_EQ(static_cast<float>(Half(-1e300)), -INFINITY);
  EXPECT_EQ(static_cast<float>(Half(INFINITY)), INFINITY);
  EXPECT_TRUE(std::isnan(static_cast<float>(Half(std::numeric_limits<double>::quiet_NaN()))));
}

TEST(float16, converts_every_value) { check_conversions<float16>(10, 15); }
TEST(bfloat16, converts_every_value) { check_conversions<bfloat16>(7, 127); }

TEST(exact_rows, takes_infinity_only_for_an_overflow_of_its_sign) {
  const dense_array a = floats(dtype::f16, {256});
  const dense_array b = floats(dtype::f16, {256, -256, 255});
  reference::matrix_product product{a.view(), b.view()};
  product.a.layout = {1, 1, 1};
  product.b.layout = {1, 1, 3};
  const reference::exact_rows exact(product);
  const auto compare = [&](double first, double second, double third) {
    return exact.compare(floats(dtype::f16, {first, second, third}), precision::full);
  };
  EXPECT_EQ(compare(INFINITY, -INFINITY, 65280).wrong, -1);
  EXPECT_EQ(compare(INFINITY, -INFINITY, 65280).error, 0);
  EXPECT_EQ(compare(NAN, -INFINITY, 65280).wrong, 0);
  EXPECT_EQ(compare(INFINITY, INFINITY, 65280).wrong, 1);
  EXPECT_EQ(compare(INFINITY, -INFINITY, INFINITY).wrong, 2);
}

}  // namespace
}  // namespace warpwright::testing

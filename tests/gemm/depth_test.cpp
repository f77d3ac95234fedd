// Products at any depth: their error, and what an item's bits depend on.

#include <cmath>
#include <cstring>

#include "tests/support/drawing.hpp"
#include "tests/support/products.hpp"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(deep_products);

/// The paths whose sums are cut into slabs.
std::vector<gemm_options> default_paths(device_kind device) {
  if (device == device_kind::cpu) return {gemm_options{}};
  return {{}, {.portable = true}};
}

TEST_P(deep_products, count_past_the_last_integer_of_a_chain) {
  const std::int64_t k = std::int64_t{1} << (on_gpu() ? 30 : 25);
  for (const dtype type : {dtype::bf16, dtype::f32}) {
    const dense_array ones(type, 1);
    set_all(ones, 1);
    const guarded one(ctx(), ones.bytes());
    for (const gemm_options& path : default_paths(GetParam())) {
      const guarded total(ctx(), sizeof(float));
      gemm(ctx(), one.view(type, layout::strided({1, k}, {0, 0})),
           one.view(type, layout::strided({k, 1}, {0, 0})), total.view<float>({1, 1}), path);
      EXPECT_EQ(total.value<float>(), static_cast<float>(k));
    }
  }
}

TEST_P(deep_products, have_an_error_that_does_not_grow_with_the_depth) {
  for (const auto& [type, bound] : {std::pair{dtype::f16, 2e-4},
                                    {dtype::bf16, 2e-4},
                                    {dtype::f32, 1e-6},
                                    {dtype::f64, 1e-14}}) {
    for (const std::int64_t k : {200, 383, 4097, 16'384, 100'000, 1 << 21}) {
      product_case each{.input = type, .m = 2, .n = 2, .k = k};
      if (size_of(type) == 2) each.output = dtype::f32;
      const product_data data = random_data(each, distribution::unit);
      const reference::exact_rows exact(data.product(each));
      for (const gemm_options& path : default_paths(GetParam())) {
        each.options = path;
        EXPECT_LT(exact.compare(multiply_placed(ctx(), each, data), precision::full).error,
                  on_gpu() ? bound : std::min(bound, 1e-6))
            << each;
      }
    }
  }
}

TEST_P(deep_products, of_f64_are_summed_in_slabs_at_each_boundary) {
  for (const std::int64_t k :
       {256, 257, 16'384, 16'385, 33'025, 1 << 20, (1 << 20) + 1, 2'200'000}) {
    for (const gemm_options& path : default_paths(GetParam()))
      EXPECT_TRUE(multiplies_right(ctx(), {dtype::f64, k > 100'000 ? 1 : 19, 2, k, path}));
  }
}

TEST_P(deep_products, give_an_item_that_depends_on_its_row_and_column_alone) {
  EXPECT_TRUE(rc::check([&] {
    const std::int64_t k = std::max(
        any_of(std::array{1, 256, 384, 1024, 4096, 16'384, 32'768}) + between(-150, 150), 1);
    const std::int64_t most_side = (k > 1200 ? 8 : 80) * (on_gpu() ? 5 : 1);
    product_case whole{.input = any_of(float_dtypes),
                       .m = between<std::int64_t>(1, most_side),
                       .n = between<std::int64_t>(1, most_side),
                       .k = k,
                       .a = any_placing(),
                       .b = any_placing(),
                       .c = any_placing(),
                       .batches = between(1, 2)};
    const bool halves = size_of(whole.input) == 2;
    whole.options = any_of(every_path(whole.input, GetParam()));
    if (halves) whole.output = dtype::f32;
    whole.bias = whole.input;
    const product_data data = random_data(whole, distribution::gaussian, between(1, 1000));
    const dense_array all = multiply_placed(ctx(), whole, data);

    // Some rows and columns of the last matrix alone. For 16-bit inputs, zeros are added to k.
    const auto row = ((whole.batches - 1) * whole.m) + between<std::int64_t>(0, whole.m - 1);
    const auto column = between<std::int64_t>(0, whole.n - 1);
    product_case part = whole;
    part.batches = 1;
    part.m = any_of(std::array<std::int64_t, 2>{1, (whole.batches * whole.m) - row});
    part.n = any_of(std::array<std::int64_t, 2>{1, whole.n - column});
    if (halves) part.k += any_of(std::array{0, 1, 300, 4096, 40'000});
    const product_data its{corner_of(data.a, k, row * k, part.m, k, {part.m, part.k}),
                           corner_of(data.b, whole.n, ((whole.batches - 1) * k * whole.n) + column,
                                     k, part.n, {part.k, part.n}),
                           dense_array(all.type(), part.m * part.n),
                           corner_of(data.bias, whole.n, column, 1, part.n, {1, part.n})};
    require(same_items(
                multiply_placed(ctx(), part, its),
                corner_of(all, whole.n, (row * whole.n) + column, part.m, part.n, {part.m, part.n}))
            << " in " << part << ", cut from " << whole);
  }));
}

TEST_P(deep_products, of_bf16_keep_the_sign_of_an_underflow_when_zeros_are_added) {
  if (!on_gpu()) GTEST_SKIP() << "the CPU's chains turn -0 into +0 when they add a zero";
  product_case each{.input = dtype::bf16, .m = 1, .n = 1, .k = 16, .output = dtype::f32};
  const product_data data = random_data(each);
  set_all(data.a, 1e-30);
  set_all(data.b, -1e-30);
  const dense_array shallow = multiply_placed(ctx(), each, data);
  each.k = 3000;
  EXPECT_TRUE(same_items(
      multiply_placed(ctx(), each,
                      {corner_of(data.a, 16, 0, 1, 16, {1, 3000}),
                       corner_of(data.b, 1, 0, 16, 1, {3000, 1}), dense_array(dtype::f32, 1)}),
      shallow));
}

TEST(cpu, deep_products_of_many_blocks_are_right) {
  for (const dtype type : {dtype::bf16, dtype::f32}) {
    const product_case each{.input = type,
                            .m = 13,
                            .n = 70,
                            .k = 16'500,
                            .options = {.alpha = 0.5, .beta = 2},
                            .c = {.step = -2},
                            .batches = 2};
    EXPECT_TRUE(multiplies_right(context::cpu({.threads = 9}), each));
  }
}

TEST(cpu, sums_are_rounded_to_16_bits_as_single_numbers_are) {
  // Each value of the type is scaled onto, beside and between the ties of its neighbours.
  for (const dtype type : {dtype::f16, dtype::bf16}) {
    const int bits = type == dtype::f16 ? 11 : 8;
    const double tie = 1 + std::ldexp(1.0, -bits);
    for (const double alpha : {0.5, 0.75, 0x1p-9, tie, tie + 0x1p-23, tie - 0x1p-23, 1.5, 300.0}) {
      const product_case each{type, 1, 1 << 16, 1, {.alpha = alpha, .precision = precision::ieee}};
      const product_data data = random_data(each);
      set_all(data.a, 1);
      for (int i = 0; i < 1 << 16; ++i) {
        const auto item = static_cast<std::uint16_t>(i);
        std::memcpy(&data.b.bytes()[i * sizeof(item)], &item, sizeof(item));
      }
      EXPECT_TRUE(multiplies_right(context::cpu(), each, data));
    }
  }
}

}  // namespace
}  // namespace warpwright::testing

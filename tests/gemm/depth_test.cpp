// Products on the CPU at any depth: their error, and what an item's bits depend on.

#include <cmath>
#include <cstring>

#include "tests/support/drawing.hpp"
#include "tests/support/products.hpp"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

constexpr std::array f32_sum_dtypes{dtype::f16, dtype::bf16, dtype::f32};

TEST(cpu, a_product_counts_past_the_last_integer_of_a_chain) {
  constexpr std::int64_t k = std::int64_t{1} << 25;
  const float one = 1;
  float total = 0;
  gemm(context::cpu(), {&one, dtype::f32, layout::strided({1, k}, {0, 0}), device_kind::cpu},
       {&one, dtype::f32, layout::strided({k, 1}, {0, 0}), device_kind::cpu},
       {&total, dtype::f32, {1, 1}, device_kind::cpu});
  EXPECT_EQ(total, 0x1p25F);
}

TEST(cpu, the_error_of_a_product_does_not_grow_with_its_depth) {
  for (const dtype type : f32_sum_dtypes) {
    for (const std::int64_t k : {200, 4097, 16'384, 100'000, 1 << 21}) {
      const product_case each{.input = type, .m = 2, .n = 2, .k = k, .output = dtype::f32};
      const product_data data = random_data(each, distribution::unit);
      const dense_array got = multiply_placed(context::cpu(), each, data);
      EXPECT_LT(reference::exact_rows(data.product(each)).compare(got, precision::full).error, 1e-6)
          << each;
    }
  }
}

/// `rows` x `columns` items of a row-major `matrix` that is `width` wide, from its item `first`.
/// They lie at the top left of a matrix of zeros, of `shape`.
dense_array corner_of(const dense_array& matrix, std::int64_t width, std::int64_t first,
                      std::int64_t rows, std::int64_t columns, const layout& shape) {
  dense_array items(matrix.type(), shape.size());
  set_all(items, 0);
  const std::size_t bytes = size_of(matrix.type());
  for (std::int64_t row = 0; row < rows; ++row) {
    std::memcpy(&items.bytes()[row * shape.extent(1) * bytes],
                &matrix.bytes()[(first + (row * width)) * bytes], columns * bytes);
  }
  return items;
}

TEST(cpu, an_item_of_a_product_depends_on_its_row_and_column_alone) {
  EXPECT_TRUE(rc::check([] {
    const std::int64_t k = any_of(std::array{1, 256, 512, 16'384, 32'768}) + between(0, 300) - 1;
    const std::int64_t most_side = k > 1000 ? 8 : 80;
    const product_case whole{.input = any_of(f32_sum_dtypes),
                             .m = between<std::int64_t>(1, most_side),
                             .n = between<std::int64_t>(1, most_side),
                             .k = std::max<std::int64_t>(k - 150, 1),
                             .c = {.column_major = between(0, 1) == 1},
                             .output = dtype::f32};
    const product_data data = random_data(whole, distribution::gaussian, between(1, 1000));
    const dense_array all = multiply_placed(context::cpu(), whole, data);

    // One item alone, with zeros added to k.
    const auto row = between<std::int64_t>(0, whole.m - 1);
    const auto column = between<std::int64_t>(0, whole.n - 1);
    product_case alone = whole;
    alone.m = alone.n = 1;
    alone.k += any_of(std::array{0, 1, 300, 20'000});
    const product_data its{corner_of(data.a, whole.k, row * whole.k, 1, whole.k, {1, alone.k}),
                           corner_of(data.b, whole.n, column, whole.k, 1, {alone.k, 1}),
                           dense_array(dtype::f32, 1)};
    require(same_items(multiply_placed(context::cpu({.threads = between(1, 4)}), alone, its),
                       corner_of(all, whole.n, (row * whole.n) + column, 1, 1, {1, 1})));
  }));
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

// Every CPU route against the order of summation that the manual gives, bit for bit.

#include <cmath>
#include <cstring>

#include "tests/support/drawing.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/products.hpp"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

using std::int64_t;

/// A product of up to about 2^17 terms, in which any of the four sides may be long.
product_case any_product(dtype type) {
  std::array<int64_t, 4> sides{};
  int64_t room = 1 << 17;
  for (int64_t& side : sides) {
    const int64_t most = any_of(std::array{1, 4, 20, 70, 700, 70'000});
    side = between<int64_t>(1, std::min(most, room));
    room /= side;
  }
  for (int i = 1; i < 4; ++i) std::swap(sides[i], sides[between(0, i)]);
  const int shared = between(0, 3);
  return {.input = type,
          .m = sides[0],
          .n = sides[1],
          .k = sides[2],
          .a = any_placing(),
          .b = any_placing(),
          .c = any_placing(),
          .batches = sides[3],
          .one_a = shared == 1,
          .one_b = shared == 2};
}

TEST(cpu, every_route_sums_a_product_in_slabs) {
  for (const dtype type : float_dtypes) {
    EXPECT_TRUE(rc::check([&] {
      product_case each = any_product(type);
      if (size_of(type) == 2) each.output = dtype::f32;
      if (between(0, 2) == 0) each.bias = type;
      const product_data data = random_data(each, distribution::gaussian, between(1, 1000));
      const dense_array wanted = fma_slabs(data.product(each), each.output_type());
      const context cpu = context::cpu({.threads = any_of(std::array{1, 2, 8})});
      bool all_same = true;
      for_each_instruction_set([&] {
        all_same &= static_cast<bool>(same_items(multiply_placed(cpu, each, data), wanted));
      });
      require(::testing::AssertionResult(all_same) << each);
    }));
  }
}

TEST(cpu, every_route_runs_one_chain_where_that_is_promised) {
  for (const dtype type : float_dtypes) {
    EXPECT_TRUE(rc::check([&] {
      product_case each = any_product(type);
      each.options = {
          .alpha = -0.75, .beta = any_of(std::array{0.0, 2.5}), .precision = precision::ieee};
      const product_data data = random_data(each, distribution::gaussian, between(1, 1000));
      require(multiplies_right(context::cpu({.threads = any_of(std::array{1, 2, 8})}), each, data));
    }));
  }
}

TEST(cpu, deep_products_sum_in_slabs_at_each_boundary) {
  for (const auto& [m, n] : {std::pair{1, 1}, {3, 2}, {7, 19}, {1, 150}}) {
    for (const int64_t k : {511, 512, 513, 16'383, 16'384, 16'385, 32'768, 33'025}) {
      const product_case each{.input = dtype::f32, .m = m, .n = n, .k = k, .batches = 2};
      const product_data data = random_data(each);
      const dense_array wanted = fma_slabs(data.product(each), dtype::f32);
      for (const int threads : {1, 8}) {
        EXPECT_TRUE(
            same_items(multiply_placed(context::cpu({.threads = threads}), each, data), wanted))
            << each;
      }
    }
  }
}

TEST(cpu, lines_that_are_transposed_in_registers_may_end_anywhere) {
  for (const dtype type : {dtype::f32, dtype::f64}) {
    for (const auto& [m, n] : {std::pair{1, 1}, {1, 3}, {1, 200}, {2, 16}, {3, 17}, {4, 35}}) {
      for (const int64_t k : {3, 4, 5, 19, 256, 257, 515}) {
        const product_case each{.input = type,
                                .m = m,
                                .n = n,
                                .k = k,
                                .b = aligned_columns,
                                .batches = m * n == 1 ? 37 : 1};
        const product_data data = random_data(each);
        const dense_array wanted = fma_slabs(data.product(each), type);
        for_each_instruction_set([&] {
          EXPECT_TRUE(same_items(multiply_placed(context::cpu(), each, data), wanted)) << each;
        });
      }
    }
  }
}

TEST(cpu, threads_share_a_small_product_that_underflows) {
  for (const int64_t k : {43, 700}) {
    const product_case each{.input = dtype::f32, .m = 30, .n = 50, .k = k};
    const product_data data = random_data(each);
    for (const dense_array* operand : {&data.a, &data.b}) {
      for (float& item : operand->items<float>()) item *= 0x1p-65F;
    }
    EXPECT_TRUE(same_items(multiply_placed(context::cpu({.threads = 8}), each, data),
                           fma_slabs(data.product(each), dtype::f32)));
  }
}

TEST(cpu, threads_share_the_slabs_of_parts_that_their_tasks_cut) {
  for (const auto& [m, n] : {std::pair{1, 1}, {2, 3}}) {
    const product_case each{
        .input = dtype::f32, .m = m, .n = n, .k = 300'001, .b = aligned_columns};
    const product_data data = random_data(each);
    const dense_array wanted = fma_slabs(data.product(each), dtype::f32);
    for (const int threads : {1, 3, 8, 21}) {
      EXPECT_TRUE(
          same_items(multiply_placed(context::cpu({.threads = threads}), each, data), wanted))
          << each << " on " << threads << " threads";
    }
  }
}

TEST(cpu, threads_that_add_the_slabs_may_start_in_the_middle_of_a_row) {
  for (const dtype type : {dtype::f32, dtype::f64}) {
    for (const auto& [m, n, k] : {std::tuple{37, 41, 17'000}, {13, 256, 1033}, {3, 700, 5000}}) {
      const product_case each{.input = type, .m = m, .n = n, .k = k};
      const product_data data = random_data(each);
      const dense_array wanted = fma_slabs(data.product(each), type);
      for (const int threads : {2, 3, 8, 21}) {
        EXPECT_TRUE(
            same_items(multiply_placed(context::cpu({.threads = threads}), each, data), wanted))
            << each << " on " << threads << " threads";
      }
    }
  }
}

TEST(cpu, every_16_bit_value_is_widened_exactly_in_each_layout) {
  for (const dtype type : {dtype::f16, dtype::bf16}) {
    for (const placing& lying : {placing{}, aligned_columns, placing{.step = 2}}) {
      // The values fill one row of B. Its other rows are zeros, and make it deep enough to
      // transpose.
      product_case each{type, 1, 1 << 16, 8, {.precision = precision::ieee}, {}, lying};
      each.output = dtype::f32;
      const product_data data = random_data(each);
      set_all(data.a, 1);
      set_all(data.b, 0);
      for (int i = 0; i < 1 << 16; ++i) {
        const auto item = static_cast<std::uint16_t>(i);
        std::memcpy(&data.b.bytes()[i * sizeof(item)], &item, sizeof(item));
      }
      for_each_instruction_set([&] { EXPECT_TRUE(multiplies_right(context::cpu(), each, data)); });
    }
  }
}

}  // namespace
}  // namespace warpwright::testing

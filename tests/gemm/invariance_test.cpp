// What must change no bit: the other rows, the layouts, the tile, the panels and the threads.

#include <cstring>

#include "tests/support/instruction_sets.hpp"
#include "tests/support/products.hpp"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(invariance);

dense_array row_of(const dense_array& matrix, std::int64_t row, std::int64_t width) {
  dense_array items(matrix.type(), width);
  std::memcpy(items.bytes().data(), &matrix.bytes()[row * items.bytes().size()],
              items.bytes().size());
  return items;
}

/// One row of A, at several places among other rows, in batches of `heights`.
void expect_one_answer(const context& ctx, product_case each, std::initializer_list<int> heights) {
  each.m = 1;
  product_data data = random_data(each);
  const dense_array row = row_of(data.a, 0, each.k);
  const dense_array alone = multiply_placed(ctx, each, data);
  for (const int m : heights) {
    each.m = m;
    data.a = generate(each.input, m * each.k, distribution::spread, m);
    data.c = generate(each.output_type(), m * each.n, distribution::gaussian);
    set_item(data.a, each.k * (m / 3), std::numeric_limits<double>::infinity());
    for (const int place : {m / 2, m - 1})
      std::memcpy(&data.a.bytes()[place * row.bytes().size()], row.bytes().data(),
                  row.bytes().size());
    const dense_array all = multiply_placed(ctx, each, data);
    for (const int place : {m / 2, m - 1})
      ASSERT_TRUE(same_items(row_of(all, place, each.n), alone)) << each;
  }
}

TEST_P(invariance, a_row_times_a_large_matrix_is_the_same_in_any_batch) {
  const std::int64_t side = on_gpu() ? 4096 : 300;
  expect_one_answer(ctx(), {dtype::bf16, 1, side, side}, {2, 8, 17, 128, 1024});
  expect_one_answer(ctx(), {dtype::f32, 1, side + 1, side - 1}, {16, 17, 128});
  // In slices of k, and with B in each layout.
  for (const placing& lying : {placing{}, aligned_columns, placing{.offset = 1, .step = -2}})
    expect_one_answer(ctx(), {dtype::f32, 1, 270, 4 * side, {}, {}, lying}, {13, 17});
}

TEST_P(invariance, a_row_is_the_same_in_any_batch_on_every_path) {
  for (const dtype type : float_dtypes) {
    for (const gemm_options& path : every_path(type, GetParam())) {
      // Tiny, plain, split, and each of the last two in slices.
      for (const auto& [n, k] :
           {std::pair{24, 24}, {35, 61}, {160, 400}, {40, 4200}, {136, 4200}}) {
        if (!on_gpu() && k > 400) continue;
        for (const placing& lying : {placing{}, aligned_columns}) {
          const dtype output = type == dtype::f64 ? type : dtype::f32;
          expect_one_answer(ctx(), {type, 1, n, k, path, lying, {}, lying, output},
                            {2, 17, 70, 300});
        }
      }
    }
  }
}

TEST_P(invariance, layouts_change_no_bit) {
  for (const dtype type : float_dtypes) {
    for (const gemm_options& path : every_path(type, GetParam())) {
      for (const std::int64_t k : {50, 400}) {
        product_case each{type, 45, 140, k, path};
        const product_data data = random_data(each, distribution::spread);
        const dense_array tight = multiply_placed(ctx(), each, data);
        for (const placing& lying :
             {aligned_rows, aligned_columns, placing{.offset = 1, .step = -2}}) {
          for (placing* changed : {&each.a, &each.b, &each.c}) {
            *changed = lying;
            ASSERT_TRUE(same_items(multiply_placed(ctx(), each, data), tight)) << each;
          }
        }
      }
    }
  }
}

TEST_P(invariance, panels_bound_the_scratch_and_change_no_bit) {
  if (!on_gpu()) GTEST_SKIP() << "the CPU has no panels";
  for (const dtype type : {dtype::bf16, dtype::f32}) {
    for (const gemm_options& path : every_path(type, GetParam())) {
      product_case each{.input = type, .m = 701, .n = 515, .k = 393, .options = path, .batches = 2};
      each.options.beta = 0.5;
      const product_data data = random_data(each);
      set_item(data.a, 400 * each.k, std::numeric_limits<double>::infinity());
      const dense_array whole = multiply_placed(ctx(), each, data);
      for (const std::size_t limit : {800000, 1700000}) {
        each.options.scratch_limit = limit;
        const guarded scratch(ctx(), limit + 256);
        EXPECT_TRUE(same_items(
            multiply_placed(ctx(scratch_buffer{scratch.data(), limit + 256}), each, data), whole))
            << each;
        scratch.contents();
      }
    }
  }
}

using gpu_tiles = gpu_test;

TEST_F(gpu_tiles, every_tile_gives_the_same_bits) {
  const context gpu = context::cuda();
  for (const dtype type : float_dtypes) {
    for (const gemm_options& path : every_path(type, device_kind::cuda)) {
      const bool hopper = !path.portable && path.precision != precision::ieee && type != dtype::f64;
      for (int layouts = 0; layouts < (size_of(type) == 2 ? 4 : 1); ++layouts) {
        product_case each{type,
                          263,
                          300,
                          393,
                          path,
                          layouts % 2 == 0 ? aligned_rows : aligned_columns,
                          layouts / 2 == 0 ? aligned_rows : aligned_columns,
                          aligned_rows};
        const product_data data = random_data(each);
        const dense_array chosen = multiply_placed(gpu, each, data);
        EXPECT_TRUE(multiplies_right(gpu, each, data));
        std::vector<gemm_tile> tiles{{32, 64},  {64, 64},   {64, 128},
                                     {128, 64}, {128, 128}, {128, 256}};
        for (int columns = 32; hopper && columns <= 256; columns += 16) {
          for (const int rows : {64, 128})
            tiles.insert(tiles.end(), {{rows, columns},
                                       {rows, columns, 2, 1},
                                       {rows, columns, 1, 2},
                                       {rows, columns, 2, 2},
                                       {rows, columns, 4, 1}});
        }
        for (const gemm_tile& tile : tiles) {
          each.options.tile = tile;
          ASSERT_TRUE(same_items(multiply_placed(gpu, each, data), chosen)) << each;
        }
      }
    }
  }
}

TEST_F(gpu_tiles, a_cluster_may_reach_far_past_c) {
  for (const dtype output : {dtype::f16, dtype::f32}) {
    for (const gemm_tile& tile : {gemm_tile{128, 256, 2, 2}, {64, 176, 1, 2}, {128, 64, 4, 1}}) {
      for (const placing& lying : {placing{}, aligned_rows})
        EXPECT_TRUE(multiplies_right(
            context::cuda(), {dtype::f16, 3, 11, 70, {.tile = tile}, {}, {}, lying, output}));
    }
  }
}

TEST_F(gpu_tiles, blocks_that_take_many_tiles_are_exact_on_integers) {
  const context gpu = context::cuda();
  for (const auto& [type, k] : {std::pair{dtype::bf16, 60}, {dtype::f16, 190}, {dtype::f32, 390}}) {
    product_case each{type,         2900,         3001,        k, {.precision = precision::ieee},
                      aligned_rows, aligned_rows, aligned_rows};
    const product_data data = integer_data(each, 3);
    const dense_array wanted = multiply_placed(context::cpu(), each, data);
    for (const gemm_tile& tile : {gemm_tile{},
                                  {128, 256, 2, 1},
                                  {128, 208, 1, 2},
                                  {64, 64, 2, 2},
                                  {64, 32},
                                  {128, 96, 4, 1}}) {
      each.options = {.tile = tile};
      EXPECT_TRUE(same_items(multiply_placed(gpu, each, data), wanted)) << each;
    }
  }
}

TEST(cpu, threads_and_instruction_sets_change_no_bit_of_a_product) {
  for (const dtype type : float_dtypes) {
    for (const precision mode : {precision::full, precision::ieee}) {
      for (const auto& [m, n, k] : {std::array{67, 131, 290}, {7, 5, 50'001}}) {
        const product_case each{type, m, n, k, {.alpha = 3, .beta = 0.1, .precision = mode}};
        const product_data data = random_data(each);
        EXPECT_TRUE(multiplies_right(context::cpu(), each, data));
        const dense_array wanted = multiply_placed(context::cpu(), each, data);
        for (const int threads : {1, 3, 7})
          EXPECT_TRUE(
              same_items(multiply_placed(context::cpu({.threads = threads}), each, data), wanted));
        for_each_instruction_set(
            [&] { EXPECT_TRUE(same_items(multiply_placed(context::cpu(), each, data), wanted)); });
      }
    }
  }
}

}  // namespace
}  // namespace warpwright::testing

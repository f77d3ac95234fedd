// Every matrix kernel once, on sizes that compute-sanitizer can afford.

#include <limits>

#include "tests/support/products.hpp"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(gemm_kernels);

TEST_P(gemm_kernels, halves_in_each_layout) {
  for (const dtype type : {dtype::f16, dtype::bf16}) {
    for (const dtype output : {type, dtype::f32})
      EXPECT_TRUE(
          multiplies_right(ctx(), {.input = type, .m = 19, .n = 13, .k = 45, .output = output}));
    for (gemm_options path : every_path(type, GetParam())) {
      for (int layouts = 0; layouts < 4; ++layouts) {
        for (const gemm_tile& tile : {gemm_tile{64, 64}, {128, 224, 2, 1}}) {
          path.tile = tile;
          EXPECT_TRUE(multiplies_right(
              ctx(), {type, 70, 229, 270, path, layouts % 2 == 0 ? aligned_rows : aligned_columns,
                      layouts / 2 == 0 ? aligned_rows : aligned_columns, aligned_rows}));
        }
      }
      path.tile = {};
      EXPECT_TRUE(multiplies_right(ctx(), {type, 3, 5, 4099, path}));
    }
  }
}

TEST_P(gemm_kernels, wide_floats_in_each_tile) {
  for (const dtype type : {dtype::f32, dtype::f64}) {
    for (gemm_options path : every_path(type, GetParam())) {
      for (const gemm_tile& tile : {gemm_tile{32, 64}, {64, 128, 1, 2}, {128, 64}, {128, 256}}) {
        path.tile = tile;
        path.beta = 1;
        const product_case each{type, 35, 133, 389, path};
        const product_data data = random_data(each);
        set_item(data.a, 300, std::numeric_limits<double>::infinity());
        EXPECT_TRUE(multiplies_right(ctx(), each, data));
      }
    }
  }
  EXPECT_TRUE(multiplies_right(ctx(), {dtype::f32, 3, 129, 2050}));
}

TEST_P(gemm_kernels, several_slabs_in_the_widest_tile) {
  for (const dtype type : {dtype::bf16, dtype::f32, dtype::f64}) {
    product_case each{type,         70,           256,         1100, {.tile = {128, 256}},
                      aligned_rows, aligned_rows, aligned_rows};
    each.bias = type;
    const product_data data = random_data(each);
    set_item(data.a, 300, 1e35);
    EXPECT_TRUE(multiplies_right(ctx(), each, data));
  }
}

TEST_P(gemm_kernels, vectors_and_tiny_matrices) {
  for (const dtype type : float_dtypes) {
    const placing odd{.offset = 1};
    EXPECT_TRUE(multiplies_right(ctx(), {type, 1, 1, 70'001, {}, odd, odd}));
    EXPECT_TRUE(multiplies_right(ctx(), {type, 37, 1, 2101, {}, odd, {.step = -2}}));
    EXPECT_TRUE(multiplies_right(
        ctx(), {.input = type, .m = 3, .n = 3, .k = 3, .a = odd, .batches = 3001}));
  }
}

TEST_P(gemm_kernels, many_points_and_blocks_of_16_bits) {
  for (const dtype type : {dtype::f16, dtype::bf16}) {
    product_case points{type, 200'003, 3, 3, {.beta = 0.5}};
    points.bias = type;
    EXPECT_TRUE(multiplies_right(ctx(), points));
    EXPECT_TRUE(multiplies_right(
        ctx(), {.input = type, .m = 5, .n = 2, .k = 4, .output = dtype::f32, .batches = 30'001}));
  }
}

TEST_P(gemm_kernels, a_few_rows_times_a_large_matrix) {
  const product_case each{dtype::f32, 3, 4100, 1030, {.beta = 1}};
  const product_data data = random_data(each);
  set_item(data.b, 300, std::numeric_limits<double>::infinity());
  EXPECT_TRUE(multiplies_right(ctx(), each, data));
}

}  // namespace
}  // namespace warpwright::testing

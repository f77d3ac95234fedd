// Results of every shape and layout, and the rules of BLAS.

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/support/drawing.hpp"
#include "tests/support/products.hpp"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(products);

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

bool all_are(const dense_array& items, double value) {
  return std::ranges::count(values_of(items), value) == items.count();
}

TEST_P(products, c_is_not_read_when_beta_is_zero) {
  for (const dtype type : float_dtypes) {
    for (const gemm_options& path : every_path(type, GetParam())) {
      for (const std::int64_t k : {7, 384}) {
        const product_case each{type, 129, 131, k, path};
        const product_data data = random_data(each);
        set_all(data.a, 1);
        set_all(data.b, 1);
        set_all(data.c, nan);
        EXPECT_TRUE(all_are(multiply_placed(ctx(), each, data), static_cast<double>(k))) << each;
      }
    }
  }
}

TEST_P(products, pointers_need_only_their_items_alignment) {
  for (const dtype type : float_dtypes) {
    for (const std::int64_t offset : {1, 2, 3, 4, 7}) {
      const placing moved{.offset = offset};
      const product_case each{type, 3, 5, 7, {}, moved, moved, moved};
      const product_data data = random_data(each);
      set_all(data.a, 1);
      set_all(data.b, 1);
      EXPECT_TRUE(all_are(multiply_placed(ctx(), each, data), 7)) << each;
      EXPECT_TRUE(multiplies_right(ctx(), {type, 72, 136, 392, {}, moved, moved, moved}));
    }
  }
}

TEST_P(products, with_nothing_to_multiply_c_becomes_beta_times_c) {
  for (const dtype type : float_dtypes) {
    for (const auto& [k, alpha] : {std::pair{0, 1.0}, {0, nan}, {300, 0.0}}) {
      for (const double beta : {0.0, 1.0, -2.0}) {
        const product_case each{type, 2, 3, k, {.alpha = alpha, .beta = beta}};
        const product_data data = integer_data(each, 9);
        set_all(data.a, nan);
        set_item(data.c, 0, beta == 0 ? nan : 0.0);
        const std::vector<double> before = values_of(data.c);
        const std::vector<double> after = values_of(multiply_placed(ctx(), each, data));
        for (std::size_t i = 0; i < after.size(); ++i) {
          const double wanted = beta == 0 ? 0 : beta * before[i];
          EXPECT_TRUE(after[i] == wanted && std::signbit(after[i]) == std::signbit(wanted)) << each;
        }
      }
    }
  }
}

TEST_P(products, a_bias_is_added_before_the_output_is_rounded) {
  // 257 + 1 is a bf16, but 257 would round down to 256 first, and so would 256 + 1.
  for (const gemm_tile& tile : {gemm_tile{}, {128, 256}, {64, 96}}) {
    for (const placing& lying : {placing{}, aligned_rows, aligned_columns}) {
      product_case each{dtype::bf16,    70,           300,          257,
                        {.tile = tile}, aligned_rows, aligned_rows, lying};
      each.bias = lying.column_major ? dtype::f32 : dtype::bf16;
      const product_data data = random_data(each);
      set_all(data.a, 1);
      set_all(data.b, 1);
      for (int column = 0; column < each.n; ++column)
        set_item(data.bias, column, 1 + (2 * (column % 101)));
      const std::vector<double> got = values_of(multiply_placed(ctx(), each, data));
      for (std::size_t i = 0; i < got.size(); ++i)
        ASSERT_EQ(got[i], 258 + (2 * (i % each.n % 101))) << each;
    }
  }
}

TEST_P(products, with_nothing_to_multiply_the_bias_is_still_added) {
  for (const dtype type : float_dtypes) {
    for (const double beta : {0.0, 1.0})
      EXPECT_TRUE(multiplies_right(
          ctx(),
          {.input = type, .m = 5, .n = 700, .k = 0, .options = {.beta = beta}, .bias = type}));
  }
}

TEST_P(products, an_empty_c_is_left_alone) {
  EXPECT_TRUE(multiplies_right(ctx(), {dtype::f32, 0, 5, 3}));
  EXPECT_TRUE(multiplies_right(ctx(), {dtype::f16, 5, 0, 3}));
  EXPECT_TRUE(multiplies_right(ctx(), {.input = dtype::f64, .m = 2, .n = 2, .k = 2, .batches = 0}));
}

TEST_P(products, sizes_round_every_tile_edge_are_right_in_each_layout) {
  const std::vector<std::int64_t> edges = on_gpu()
                                              ? std::vector<std::int64_t>{8, 16, 32, 64, 128, 256}
                                              : std::vector<std::int64_t>{6, 16, 64, 192, 256};
  for (const dtype type : float_dtypes) {
    for (const gemm_options& path : every_path(type, GetParam())) {
      // A split needs K from 384.
      const bool splits = on_gpu() && type == dtype::f32;
      const std::array<std::int64_t, 3> base{7, splits ? 136 : 24, splits ? 392 : 24};
      for (int layouts = 0; layouts < 8; ++layouts) {
        const auto lying = [&](int bit) {
          return (layouts >> bit & 1) != 0 ? aligned_columns : aligned_rows;
        };
        for (std::size_t variant = 0; variant < 9 * edges.size(); ++variant) {
          std::array size = base;
          size[variant % 3] = edges[variant / 9] + static_cast<std::int64_t>(variant / 3 % 3) - 1;
          ASSERT_TRUE(multiplies_right(
              ctx(), {type, size[0], size[1], size[2], path, lying(0), lying(1), lying(2)}));
        }
      }
    }
  }
}

TEST_P(products, several_blocks_each_way_are_right) {
  for (const dtype type : float_dtypes) {
    const product_case each{type, 1100, 1070, on_gpu() ? 400 : 3, {.alpha = 0.5, .beta = 2}};
    EXPECT_TRUE(multiplies_right(ctx(), each));
  }
}

TEST_P(products, deep_sums_keep_f32_in_every_slice) {
  // In 16 bits, sums of ones stop at 2048 or 256.
  for (const dtype type : {dtype::f16, dtype::bf16, dtype::f32}) {
    for (const gemm_options& path : every_path(type, GetParam())) {
      for (const std::int64_t n : {9, 130}) {
        const product_case each{
            .input = type, .m = 5, .n = n, .k = 20001, .options = path, .output = dtype::f32};
        const product_data data = random_data(each);
        EXPECT_TRUE(multiplies_right(ctx(), each, data));
        set_all(data.a, 1);
        set_all(data.b, 1);
        EXPECT_TRUE(all_are(multiply_placed(ctx(), each, data), 20001)) << each;
      }
    }
  }
}

TEST_P(products, ieee_is_one_fused_chain_on_any_bits) {
  for (const dtype type : float_dtypes) {
    for (const distribution kind :
         {distribution::gaussian, distribution::wide, distribution::any_finite}) {
      for (const double beta : {0.0, 0.3}) {
        const product_case each{
            type, 35, 70, 601, {.alpha = 1.7, .beta = beta, .precision = precision::ieee}};
        const product_data data = random_data(each, kind);
        set_item(data.a, 5, -nan);
        set_item(data.b, 9, std::numeric_limits<double>::infinity());
        EXPECT_TRUE(multiplies_right(ctx(), each, data));
      }
    }
  }
}

TEST_P(products, a_chain_that_underflows_keeps_its_sign) {
  for (const auto& [type, tiny] : {std::pair{dtype::f32, 1e-30}, {dtype::f64, 1e-300}}) {
    const product_case each{type, 3, 3, 5, {.precision = precision::ieee}};
    const product_data data = random_data(each);
    set_all(data.a, tiny);
    set_all(data.b, -tiny);
    for (const double value : values_of(multiply_placed(ctx(), each, data)))
      EXPECT_TRUE(value == 0 && std::signbit(value));
  }
}

// Any other order, or a product rounded apart from its sum, would show at these ends of the range.
TEST_P(products, f64_runs_fused_chains_near_underflow_and_overflow) {
  for (const gemm_options& path : every_path(dtype::f64, GetParam())) {
    for (const double scale : {0x1p-1060, 0x1p-1022, 0x1p1021}) {
      const product_case each{dtype::f64, 67, 70, 43, path};
      const product_data data = random_data(each);
      for (double& item : data.a.items<double>()) item *= scale;
      EXPECT_TRUE(multiplies_right(ctx(), each, data)) << scale;
    }
  }
}

TEST_P(products, inputs_may_repeat_along_any_axis) {
  const dense_array ones(dtype::f32, 1);
  set_all(ones, 1);
  const guarded one(ctx(), ones.bytes());
  for (const gemm_options& path : every_path(dtype::f32, GetParam())) {
    const guarded c(ctx(), sizeof(float) * 3 * 140);
    gemm(ctx(), one.view<float>(layout::strided({3, 400}, {0, 0})),
         one.view<float>(layout::strided({400, 140}, {0, 0})), c.view<float>({3, 140}), path);
    EXPECT_TRUE(std::ranges::equal(c.contents(), bytes_of(std::vector<float>(420, 400))));
  }
}

TEST_P(products, any_batch_axes_broadcast_in_any_order) {
  EXPECT_TRUE(rc::check([&] {
    // Each array's axes, which are three batch axes and then its rows and columns.
    using shape = std::array<std::int64_t, 5>;
    const auto side = [] { return between<std::int64_t>(1, 4); };
    const shape c_shape{side(), side(), side(), side(), side()};
    shape a_shape = c_shape;
    shape b_shape = c_shape;
    a_shape[4] = b_shape[3] = any_of(std::array{0, 3, 3, 600});
    for (int axis = 0; axis < 3; ++axis) {
      if (between(0, 2) == 0) a_shape[axis] = 1;
      if (between(0, 2) == 0) b_shape[axis] = 1;
    }
    const auto with_two_axes_swapped_in_memory = [](shape extents) {
      const int first = between(0, 4);
      const int second = between(0, 4);
      std::swap(extents[first], extents[second]);
      const layout stored(extents);
      shape strides{};
      for (int axis = 0; axis < 5; ++axis) strides[axis] = stored.stride(axis);
      std::swap(extents[first], extents[second]);
      std::swap(strides[first], strides[second]);
      return layout::strided(extents, strides);
    };
    const std::array layouts{with_two_axes_swapped_in_memory(a_shape),
                             with_two_axes_swapped_in_memory(b_shape),
                             with_two_axes_swapped_in_memory(c_shape)};
    std::array<std::vector<float>, 3> items;
    for (int which = 0; which < 3; ++which) {
      for (std::int64_t i = 0; i < layouts[which].size(); ++i)
        items[which].push_back(static_cast<float>((i * (7 + which) % 23) - 11));
    }
    const guarded a(ctx(), bytes_of(items[0]));
    const guarded b(ctx(), bytes_of(items[1]));
    const guarded c(ctx(), bytes_of(items[2]));
    gemm(ctx(), a.view<float>(layouts[0]), b.view<float>(layouts[1]), c.view<float>(layouts[2]),
         {.beta = 2});

    const auto item = [&](int which, shape place, std::int64_t row, std::int64_t column) -> float& {
      place[3] = row;
      place[4] = column;
      std::int64_t offset = 0;
      for (int axis = 0; axis < 5; ++axis)
        offset += place[axis] % layouts[which].extent(axis) * layouts[which].stride(axis);
      return items[which][offset];
    };
    const layout row_major(c_shape);
    for (std::int64_t index = 0; index < row_major.size(); ++index) {
      shape place{};
      for (int axis = 0; axis < 5; ++axis)
        place[axis] = index / row_major.stride(axis) % c_shape[axis];
      float& sum = item(2, place, place[3], place[4]);
      sum *= 2;
      for (std::int64_t k = 0; k < a_shape[4]; ++k)
        sum += item(0, place, place[3], k) * item(1, place, k, place[4]);
    }
    RC_ASSERT(std::ranges::equal(c.contents(), bytes_of(items[2])));
  }));
}

TEST_P(products, any_shape_layout_batch_and_option_is_right) {
  for (const dtype type : float_dtypes) {
    EXPECT_TRUE(rc::check([&] {
      const auto side = [](std::int64_t most) {
        return between<std::int64_t>(1, any_of(std::array<std::int64_t, 4>{2, 20, most, most}));
      };
      product_case each{type,
                        side(on_gpu() ? 300 : 40),
                        side(on_gpu() ? 400 : 70),
                        side(on_gpu() ? 900 : 300),
                        any_of(every_path(type, GetParam())),
                        any_placing(),
                        any_placing(),
                        any_placing()};
      if (size_of(type) == 2 && between(0, 2) == 0) each.output = dtype::f32;
      if (between(0, 2) == 0) each.bias = any_of(std::array{type, each.output_type()});
      each.batches = any_of(std::array{1, 1, 3});
      const int shared = between(0, 2);
      each.one_a = shared == 1;
      each.one_b = shared == 2;
      each.options.alpha = any_of(std::array{1.0, -0.75});
      each.options.beta = any_of(std::array{0.0, 0.0, 1.0, 2.5});
      if (between(0, 3) == 0) each.options.scratch_limit = between(0, 300000);
      if (between(0, 1) == 0)
        each.options.tile = {between(1, 128), between(1, 256), between(1, 4), between(1, 2)};
      require(multiplies_right(ctx(), each));
    }));
  }
}

}  // namespace
}  // namespace warpwright::testing

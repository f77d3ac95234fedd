// What `gemm` refuses, its scratch, and the overloads in BLAS's order.

#include <numeric>

#include "tests/support/float_environment.hpp"
#include "tests/support/products.hpp"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(gemm_arguments);

TEST_P(gemm_arguments, a_bad_one_is_named_and_nothing_is_written) {
  const guarded a(ctx(), 4096);
  const guarded b(ctx(), 4096);
  const guarded c(ctx(), 4096);
  const auto f32 = [](const guarded& memory, const layout& shape) {
    return memory.view(dtype::f32, shape);
  };
  const auto fails = [&](std::string_view words, const array_view& left, const array_view& right,
                         const output_view& result, const gemm_options& options = {}) {
    EXPECT_TRUE(refuses(words, [&] { gemm(ctx(), left, right, result, options); })) << words;
  };
  const output_view left = f32(a, {2, 3});
  const output_view right = f32(b, {3, 4});
  const output_view result = f32(c, {2, 4});
  fails("a must have 2 axes", f32(a, 3), right, result);
  fails("a is 2 x 3 and b is 4 x 3", left, right.transposed(), result);
  fails("c is 4 x 2; it must be 2 x 4", left, right, result.transposed());
  fails("b has a batch of 2, and c of 1", left, f32(b, {2, 3, 4}), result);
  fails("a has a batch of 3, and c of 2", f32(a, {3, 1, 2, 3}), right, f32(c, {2, 5, 2, 4}));
  fails("share an address", left, right, f32(c, layout::strided({2, 2, 2, 4}, {8, 8, 4, 1})));
  fails("a is i32", a.view(dtype::i32, {2, 3}), right, result);
  fails("one dtype", left, b.view(dtype::f16, {3, 4}), result);
  fails("c is f64", left, right, c.view(dtype::f64, {2, 4}));
  fails("it must be f16 or f32", a.view(dtype::f16, {2, 3}), b.view(dtype::f16, {3, 4}),
        c.view(dtype::bf16, {2, 4}));
  fails("precision tf32 is for f32", a.view(dtype::f16, {2, 3}), b.view(dtype::f16, {3, 4}), result,
        {.precision = precision::tf32});
  fails("tile has a side of -1", left, right, result, {.tile = {.rows = -1}});
  fails("share an address", left, right, f32(c, layout::strided({2, 4}, {3, 1})));
  fails("share an address", left, right, f32(c, layout::strided({2, 2, 4}, {0, 4, 1})));
  fails("overlaps a", f32(c, {2, 3}), right, result);
  fails("overlaps b", left, f32(c, {3, 4}), result);
  fails("a is a null pointer", {nullptr, dtype::f32, {2, 3}, GetParam()}, right, result);
  fails("bias must have one axis of 4 items", left, right, result, {.bias = f32(b, 2)});
  fails("bias must have one axis of 4 items", left, right, result, {.bias = f32(b, {2, 4})});
  fails("bias is f16", left, right, result, {.bias = b.view(dtype::f16, 4)});
  fails("overlaps bias", left, right, result, {.bias = f32(c, 4)});
  EXPECT_TRUE(refuses("needs 2 axes", [&] { f32(a, 3).transposed(); }));
  EXPECT_TRUE(c.unchanged());
}

TEST_P(gemm_arguments, bad_groups_are_named_and_nothing_is_written) {
  const guarded inputs(ctx(), 4096);
  const guarded c(ctx(), 4096);
  const guarded cuts(ctx(), bytes_of(std::array{0, 1, 2, 2}));
  const auto fails = [&](std::string_view words, const layout& b_shape, const array_view& offsets,
                         const layout& c_shape, const gemm_options& options = {}) {
    EXPECT_TRUE(refuses(words, [&] {
      grouped_gemm(ctx(), inputs.view<float>({2, 3}), inputs.view<float>(b_shape), offsets,
                   c.view<float>(c_shape), options);
    })) << words;
  };
  const array_view two_groups = cuts.view<int>(3);
  fails("either b or c a third axis", {3, 4}, two_groups, {2, 4});
  fails("either b or c a third axis", {2, 3, 4}, two_groups, {2, 2, 4});
  fails("b has 2 groups, so offsets must have 3 items", {2, 3, 4}, cuts.view<int>(4), {2, 4});
  fails("c has 3 groups, so offsets must have 4 items", {3, 4}, two_groups, {3, 2, 4});
  fails("offsets", {2, 3, 4}, cuts.view<float>(3), {2, 4});
  fails("or be 2 x 4", {2, 3, 4}, two_groups, {2, 4}, {.bias = inputs.view<float>({3, 4})});
  EXPECT_TRUE(c.unchanged());
}

TEST_P(gemm_arguments, blocks_of_one_matrix_may_be_factors_and_result) {
  // The update in a blocked LU, on a column-major 4 x 4.
  std::vector<float> items(16);
  std::iota(items.begin(), items.end(), 1);
  const guarded memory(ctx(), bytes_of(items));
  auto* first = static_cast<float*>(memory.data());
  const float alpha = -1;
  const float beta = 1;
  const auto update = [&](float* b) {
    gemm(ctx(), transpose::no, transpose::no, 2, 2, 2, &alpha, first + 2, 4, b, 4, &beta,
         first + 10, 4);
  };
  update(first + 8);
  EXPECT_TRUE(std::ranges::equal(
      memory.contents(),
      bytes_of(std::vector<float>{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, -86, -104, 13, 14, -122, -148})));
  EXPECT_TRUE(refuses("overlaps b", [&] { update(first + 9); }));
}

TEST_P(gemm_arguments, the_blas_order_means_what_it_does_in_blas) {
  constexpr int m = 3;
  constexpr int n = 4;
  constexpr int k = 5;
  constexpr int leading = 7;
  constexpr int stride = 40;
  const product_data data = integer_data({dtype::f16, 2 * stride, 2 * stride, 1}, 5);
  const std::vector<double> a = values_of(data.a);
  const std::vector<double> b = values_of(data.b);
  const guarded on_a(ctx(), data.a.bytes());
  const guarded on_b(ctx(), data.b.bytes());
  const float16 alpha(2);
  const float16 beta(-1);
  for (const transpose transa : {transpose::no, transpose::yes}) {
    for (const transpose transb : {transpose::no, transpose::yes}) {
      std::vector<float> c(2 * stride, 10);
      const guarded on_c(ctx(), bytes_of(c));
      gemm_strided_batched(ctx(), transa, transb, m, n, k, &alpha,
                           static_cast<const float16*>(on_a.data()), leading, stride,
                           static_cast<const float16*>(on_b.data()), leading, stride, &beta,
                           static_cast<float*>(on_c.data()), leading, stride, 2);
      const auto at = [](transpose turned, int row, int column) {
        return turned == transpose::no ? row + (column * leading) : column + (row * leading);
      };
      for (int index = 0; index < 2 * m * n; ++index) {
        const int start = index / (m * n) * stride;
        const int i = index % m;
        const int j = index / m % n;
        double sum = 0;
        for (int l = 0; l < k; ++l)
          sum += a[start + at(transa, i, l)] * b[start + at(transb, l, j)];
        c[start + at(transpose::no, i, j)] = static_cast<float>((2 * sum) - 10);
      }
      EXPECT_TRUE(std::ranges::equal(on_c.contents(), bytes_of(c)));
    }
  }
}

TEST_P(gemm_arguments, the_blas_order_checks_its_sizes) {
  const float one = 1;
  const float* none = nullptr;
  float* nowhere = nullptr;
  const auto call = [&](int m, int lda, const float* alpha) {
    gemm(ctx(), transpose::no, transpose::yes, m, 0, 5, alpha, none, lda, none, 1, &one, nowhere,
         3);
  };
  EXPECT_NO_THROW(call(3, 3, &one));
  EXPECT_TRUE(refuses("lda is 2; it must be at least 3", [&] { call(3, 2, &one); }));
  EXPECT_TRUE(refuses("must not be negative", [&] { call(-1, 3, &one); }));
  EXPECT_TRUE(refuses("alpha is a null pointer", [&] { call(3, 3, nullptr); }));
}

TEST_P(gemm_arguments, the_callers_scratch_may_be_dirty_and_unaligned_but_not_short) {
  for (const dtype type : {dtype::f16, dtype::f32}) {
    for (const gemm_options& path : every_path(type, GetParam())) {
      const product_case each{type, 33, 131, 2101, path};
      const product_data data = random_data(each);
      const guarded a(ctx(), data.a.bytes());
      const guarded b(ctx(), data.b.bytes());
      const guarded c(ctx(), data.c.bytes());
      const auto call = [&](const context& on) {
        gemm(on, a.view(type, each.a_shape()), b.view(type, each.b_shape()),
             c.view(type, each.c_shape()), path);
      };
      const std::size_t bytes = scratch_bytes(ctx(), call);
      const guarded scratch(ctx(), bytes, 3);
      if (bytes > 0) {
        EXPECT_TRUE(
            refuses("scratch has", [&] { call(ctx(scratch_buffer{scratch.data(), bytes - 1})); }));
      }
      EXPECT_TRUE(c.unchanged());
      EXPECT_TRUE(multiplies_right(ctx(scratch_buffer{scratch.data(), bytes}), each, data));
      scratch.contents();
    }
  }
}

using gpu_gemm_scratch = gpu_test;

TEST_F(gpu_gemm_scratch, aligned_halves_and_fused_chains_need_none) {
  const context gpu = context::cuda();
  const std::array memory{buffer(gpu, 1 << 26), buffer(gpu, 1 << 26), buffer(gpu, 1 << 26)};
  const auto needed = [&](dtype type, std::int64_t side, const gemm_options& options) {
    return scratch_bytes(gpu, [&](const context& dry) {
      gemm(dry, memory[0].view(type, {side, side}), memory[1].view(type, {side, side}).transposed(),
           memory[2].view(type, {side, side}), options);
    });
  };
  for (const std::int64_t side : {8, 1000, 4096}) {
    EXPECT_EQ(needed(dtype::bf16, side, {}), 0);
    EXPECT_EQ(needed(dtype::f16, side, {.portable = true}), 0);
    EXPECT_EQ(needed(dtype::f32, side - 1, {.precision = precision::ieee}), 0);
  }
}

TEST_P(gemm_arguments, a_subnormal_alpha_or_beta_counts_where_the_caller_flushes_subnormals) {
  const auto check = []<class T>(T tiny, T large) {
    const T wanted = tiny * large;
    const T zero = 0;
    const guarded a(ctx(), bytes_of(std::array{large}));
    const guarded b(ctx(), bytes_of(std::array<T, 1>{1}));
    for (const bool by_alpha : {true, false}) {
      const guarded c(ctx(), bytes_of(std::array{large}));
      {
        const unusual_float_environment unusual;
        gemm(ctx(), transpose::no, transpose::no, 1, 1, 1, by_alpha ? &tiny : &zero,
             a.view<T>(1).data, 1, b.view<T>(1).data, 1, by_alpha ? &zero : &tiny,
             c.view<T>(1).data, 1);
      }
      EXPECT_EQ(c.value<T>(), wanted) << by_alpha;
    }
  };
  check(1e-310, 1e300);
  check(1e-40F, 1e30F);
}

}  // namespace
}  // namespace warpwright::testing

// Grouped products against a plain product of each group, bit for bit.

#include <cstring>
#include <numeric>

#include "tests/support/drawing.hpp"
#include "tests/support/products.hpp"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

using std::int64_t;

WARPWRIGHT_DEVICE_SUITE(grouped_products);
WARPWRIGHT_DEVICE_SUITE(grouped_gemm_kernels);

template <class View>
View first_matrix(View batch) {
  const layout& shape = batch.layout;
  batch.layout =
      layout::strided({shape.extent(1), shape.extent(2)}, {shape.stride(1), shape.stride(2)});
  return batch;
}

dense_array bias_of(const product_data& data) {
  return corner_of(data.bias, 0, 0, 1, data.bias.count(), {1, data.bias.count()});
}

/// `each` has one A and one C, and `data.b` has a matrix for each group.
dense_array multiply_row_groups(const context& ctx, product_case each, const product_data& data,
                                const std::vector<int>& offsets) {
  const guarded cuts(ctx, bytes_of(offsets));
  each.b_batches = std::ssize(offsets) - 1;
  return multiply_placed(ctx, each, data,
                         [&](const array_view& a, const array_view& b, const output_view& c,
                             const gemm_options& options) {
                           grouped_gemm(ctx, first_matrix(a), b,
                                        cuts.view(dtype::i32, std::ssize(offsets)), first_matrix(c),
                                        options);
                         });
}

::testing::AssertionResult row_groups_are_plain_products(const context& ctx,
                                                         const product_case& each,
                                                         const std::vector<int>& offsets) {
  product_data data = random_data(each);
  const int64_t groups = std::ssize(offsets) - 1;
  data.b = generate(each.input, groups * each.k * each.n, distribution::gaussian, 7);
  const dense_array got = multiply_row_groups(ctx, each, data, offsets);

  const dense_array wanted = corner_of(data.c, each.n, 0, each.m, each.n, {each.m, each.n});
  for (int64_t group = 0; group < groups; ++group) {
    product_case one = each;
    one.m = offsets[group + 1] - offsets[group];
    const dense_array rows = multiply_placed(
        ctx, one,
        {corner_of(data.a, each.k, offsets[group] * each.k, one.m, each.k, {one.m, each.k}),
         corner_of(data.b, each.n, group * each.k * each.n, each.k, each.n, {each.k, each.n}),
         corner_of(data.c, each.n, offsets[group] * each.n, one.m, each.n, {one.m, each.n}),
         bias_of(data)});
    std::ranges::copy(rows.bytes(),
                      wanted.bytes().data() + (offsets[group] * each.n * size_of(wanted.type())));
  }
  return same_items(got, wanted) << " in " << each << ", offsets "
                                 << ::testing::PrintToString(offsets);
}

/// `each` has one A and one B, and a batch for each group.
::testing::AssertionResult depth_groups_are_plain_products(const context& ctx, product_case each,
                                                           const std::vector<int64_t>& offsets) {
  each.batches = std::ssize(offsets) - 1;
  each.one_a = each.one_b = true;
  const product_data data = random_data(each);
  // What lies outside a group must not reach its sums.
  if (offsets.back() < each.k)
    set_item(data.a, offsets.back(), std::numeric_limits<double>::quiet_NaN());
  const guarded cuts(ctx, bytes_of(offsets));
  const dense_array got =
      multiply_placed(ctx, each, data,
                      [&](const array_view& a, const array_view& b, const output_view& c,
                          const gemm_options& options) {
                        grouped_gemm(ctx, first_matrix(a), first_matrix(b),
                                     cuts.view(dtype::i64, std::ssize(offsets)), c, options);
                      });

  const dense_array wanted(got.type(), got.count());
  for (int64_t group = 0; group < each.batches; ++group) {
    product_case one = each;
    one.batches = 1;
    one.k = offsets[group + 1] - offsets[group];
    const dense_array matrix = multiply_placed(
        ctx, one,
        {corner_of(data.a, each.k, offsets[group], each.m, one.k, {each.m, one.k}),
         corner_of(data.b, each.n, offsets[group] * each.n, one.k, each.n, {one.k, each.n}),
         corner_of(data.c, each.n, group * each.m * each.n, each.m, each.n, {each.m, each.n}),
         bias_of(data)});
    std::ranges::copy(matrix.bytes(), wanted.bytes().data() + (group * matrix.bytes().size()));
  }
  return same_items(got, wanted) << " in " << each << ", offsets "
                                 << ::testing::PrintToString(offsets);
}

/// Offsets that may start after 0, with empty groups among them.
template <class Offset>
std::vector<Offset> any_offsets(int longest) {
  std::vector<Offset> offsets{static_cast<Offset>(any_of(std::array{0, 0, 3}))};
  for (int left = between(1, 6); left > 0; --left)
    offsets.push_back(offsets.back() + between(0, any_of(std::array{0, 5, longest})));
  return offsets;
}

product_case any_case(dtype type, device_kind device) {
  product_case each{.input = type,
                    .m = 0,
                    .n = 0,
                    .k = 0,
                    .options = any_of(every_path(type, device)),
                    .a = any_placing(),
                    .b = any_placing(),
                    .c = any_placing()};
  each.options.beta = any_of(std::array{0.0, 0.0, 2.0});
  if (between(0, 1) == 0)
    each.options.tile = {between(1, 128), between(1, 256), between(1, 2), between(1, 2)};
  if (between(0, 3) == 0) each.options.scratch_limit = 100'000;
  if (between(0, 2) == 0) each.bias = type;
  return each;
}

TEST_P(grouped_products, each_group_of_rows_has_the_bits_of_a_plain_product) {
  for (const dtype type : float_dtypes) {
    EXPECT_TRUE(rc::check([&] {
      const int scale = on_gpu() ? 5 : 1;
      const std::vector<int> offsets = any_offsets<int>(40 * scale);
      product_case each = any_case(type, GetParam());
      each.m = offsets.back() + between(0, 2);
      each.n = between(1, 60 * scale);
      each.k = between(0, any_of(std::array{20, 300 * scale}));
      require(row_groups_are_plain_products(ctx(), each, offsets));
    }));
  }
}

TEST_P(grouped_products, each_group_along_k_has_the_bits_of_a_plain_product) {
  for (const dtype type : float_dtypes) {
    EXPECT_TRUE(rc::check([&] {
      const int scale = on_gpu() ? 4 : 1;
      const std::vector<int64_t> offsets = any_offsets<int64_t>(400 * scale);
      product_case each = any_case(type, GetParam());
      if (each.options.precision != precision::ieee) each.options.precision = precision::full;
      if (between(0, 1) == 0) std::tie(each.a, each.b) = std::pair{aligned_columns, aligned_rows};
      each.m = between(1, 40 * scale);
      each.n = between(1, 40 * scale);
      each.k = offsets.back() + between(0, 2);
      require(depth_groups_are_plain_products(ctx(), each, offsets));
    }));
  }
}

TEST_P(grouped_products, may_be_deeper_than_a_part) {
  for (const dtype type : {dtype::bf16, dtype::f32, dtype::f64}) {
    product_case each{type, 8, 16, 70'000, {.tile = {64, 64}}, aligned_columns, aligned_rows};
    if (type == dtype::bf16) each.output = dtype::f32;
    EXPECT_TRUE(
        depth_groups_are_plain_products(ctx(), each, {1, 384, 768, 33'536, 33'536, 66'305}));
    EXPECT_TRUE(row_groups_are_plain_products(ctx(), each, {0, 3, 8}));
  }
}

TEST_P(grouped_products, may_have_many_groups_and_many_tiles) {
  std::vector<int> offsets(301);
  for (int i = 1; i < 301; ++i) offsets[i] = offsets[i - 1] + (i == 200 ? 4500 : i * i % 37);
  for (const gemm_tile& tile : {gemm_tile{}, {128, 64}})
    EXPECT_TRUE(row_groups_are_plain_products(
        ctx(), {dtype::f16, offsets.back(), 136, 24, {.tile = tile}}, offsets));
}

TEST_P(grouped_products, each_group_may_have_its_own_bias) {
  const guarded ones(ctx(), bytes_of(std::vector<float>(16, 1)));
  const guarded bias(ctx(), bytes_of(std::array<float, 4>{10, 20, 30, 40}));
  const guarded offsets(ctx(), bytes_of(std::array{0, 1, 3}));
  const gemm_options options{.bias = bias.view<float>({2, 2})};
  const guarded by_rows(ctx(), 6 * sizeof(float));
  grouped_gemm(ctx(), ones.view<float>({3, 4}), ones.view<float>({2, 4, 2}), offsets.view<int>(3),
               by_rows.view<float>({3, 2}), options);
  EXPECT_TRUE(std::ranges::equal(by_rows.contents(),
                                 bytes_of(std::array<float, 6>{14, 24, 34, 44, 34, 44})));
  const guarded by_k(ctx(), 4 * sizeof(float));
  grouped_gemm(ctx(), ones.view<float>({1, 3}), ones.view<float>({3, 2}), offsets.view<int>(3),
               by_k.view<float>({2, 1, 2}), options);
  EXPECT_TRUE(std::ranges::equal(by_k.contents(), bytes_of(std::array<float, 4>{11, 21, 32, 42})));
}

TEST_P(grouped_gemm_kernels, bad_offsets_are_named_and_cause_no_stray_access) {
  constexpr int64_t side = 64;
  const guarded inputs(ctx(), std::vector<std::byte>(3 * side * side * 2));
  for (const auto& [offsets, place] :
       {std::pair{std::array<int64_t, 4>{0, 40, 30, 64}, "offsets[2]"},
        {{-1, 10, 20, 30}, "offsets[0]"},
        {{0, 10, 20, 65}, "offsets[3]"},
        {{0, int64_t{1} << 40, 20, 30}, "offsets[1]"}}) {
    const guarded cuts(ctx(), bytes_of(offsets));
    for (const gemm_options& path : {gemm_options{.tile = {64, 64}}, {.portable = true}}) {
      for (const bool cuts_rows : {true, false}) {
        const layout one{side, side};
        const layout three{3, side, side};
        const guarded c(ctx(), (cuts_rows ? one : three).size() * 2);
        try {
          grouped_gemm(ctx(), inputs.view(dtype::f16, cuts_rows ? one : one.transposed()),
                       inputs.view(dtype::f16, cuts_rows ? three : one), cuts.view<int64_t>(4),
                       c.view(dtype::f16, cuts_rows ? one : three), path);
          ctx().synchronize();
          ADD_FAILURE() << "no error for " << place;
        } catch (const argument_error& failure) {
          EXPECT_NE(std::string_view(failure.what()).find(place), std::string_view::npos)
              << failure.what();
        }
        c.contents();
      }
    }
  }
}

TEST_P(grouped_gemm_kernels, of_each_form) {
  for (const dtype type : {dtype::bf16, dtype::f32}) {
    for (const gemm_tile& tile : {gemm_tile{}, {128, 128}}) {
      EXPECT_TRUE(row_groups_are_plain_products(ctx(), {type, 150, 72, 392, {.tile = tile}},
                                                {2, 9, 9, 149}));
      EXPECT_TRUE(depth_groups_are_plain_products(
          ctx(), {type, 72, 72, 500, {.tile = tile}, aligned_columns}, {2, 9, 9, 499}));
    }
  }
}

}  // namespace
}  // namespace warpwright::testing

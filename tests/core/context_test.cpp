#include <array>
#include <limits>

#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(memory);

TEST(context, a_missing_gpu_is_an_error) {
  EXPECT_TRUE(refuses<device_error>("GPU", [] { context::cuda({.device = 4096}); }));
  EXPECT_TRUE(refuses<device_error>("GPU", [] { context::cuda({.device = -1}); }));
  if (gpus().empty()) {
    EXPECT_TRUE(refuses<device_error>("no GPU is available", [] { context::cuda(); }));
  }
}

TEST(context, takes_a_sane_number_of_threads) {
  EXPECT_EQ(context::cpu({.threads = 3}).threads(), 3);
  EXPECT_GE(context::cpu().threads(), 1);
  EXPECT_TRUE(refuses("threads is -1", [] { context::cpu({.threads = -1}); }));
  EXPECT_TRUE(refuses("threads is 1000000", [] { context::cpu({.threads = 1000000}); }));
}

TEST(layout, is_row_major) {
  const layout shape{2, 3, 4};
  EXPECT_EQ(shape.size(), 24);
  EXPECT_EQ((std::array{shape.stride(0), shape.stride(1), shape.stride(2)}),
            (std::array<std::int64_t, 3>{12, 4, 1}));
  EXPECT_EQ(layout().size(), 1);
  EXPECT_EQ(layout({5, 0}).size(), 0);
}

TEST(layout, refuses_what_it_cannot_describe) {
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  EXPECT_TRUE(refuses("extent -1", [] { return layout(-1); }));
  EXPECT_TRUE(refuses("9 axes", [] { return layout({1, 1, 1, 1, 1, 1, 1, 1, 1}); }));
  EXPECT_TRUE(refuses("2^56", [] { return layout({huge, huge}); }));
  EXPECT_TRUE(refuses("2^56", [] { return layout::strided({huge}, {-huge}); }));
  EXPECT_TRUE(refuses("strides has 1", [] { return layout::strided({2, 2}, {1}); }));
}

TEST(dtype, follows_from_the_cpp_type) {
  for (const dtype type : all_dtypes) {
    EXPECT_EQ(dispatch(type, [&]<class T>() { return dtype_of<const T>; }), type);
  }
  EXPECT_EQ(dtype_of<long long>, dtype::i64);
  EXPECT_EQ(dtype_of<bool>, dtype::boolean);
  EXPECT_EQ(name(dtype_of<__nv_bfloat16>), "bf16");
}

TEST_P(memory, a_buffer_keeps_copies_and_views_inside_it) {
  const buffer block(ctx(), 16);
  const std::array values{1.F, 2.F, 3.F, 4.F};
  block.upload(values.data(), 16);
  float third = 0;
  block.download(&third, 4, 8);
  EXPECT_EQ(third, 3.F);
  EXPECT_TRUE(refuses("outside", [&] { block.upload(values.data(), 16, 1); }));
  EXPECT_TRUE(refuses("outside", [&] { block.download(&third, 0, 17); }));
  EXPECT_TRUE(refuses("outside", [&] { block.view<float>(5); }));
  EXPECT_TRUE(refuses("outside", [&] { block.view(dtype::f32, layout::strided({2}, {-1})); }));
}

TEST_P(memory, running_out_throws_and_leaves_the_context_usable) {
  const context device = ctx();
  for (const std::size_t bytes : {std::size_t{1} << 55, std::numeric_limits<std::size_t>::max()}) {
    EXPECT_TRUE(refuses<memory_error>("out of", [&] { return buffer(device, bytes); }));
  }
  EXPECT_TRUE(
      agrees(device, generate(dtype::f32, 100000, distribution::wide).view(), determined_ops()));
}

}  // namespace
}  // namespace warpwright::testing

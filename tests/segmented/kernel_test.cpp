// Every kernel of segmented reductions once, on sizes that compute-sanitizer can afford.

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/support/reductions.hpp"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(segmented_kernels);

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Lengths round each way of sharing the work: a lane, a team, one tile, several ranges.
std::vector<std::int64_t> mixed_offsets() {
  return offsets_for({0, 1, 2, 3, 0, 17, 32, 33, 130, 700, 1024, 1025, 5000, 0, 20001, 4, 0, 0});
}

TEST_P(segmented_kernels, each_dtype_and_operation) {
  for (const dtype type : all_dtypes) {
    const placed_cut ragged = placed_cut::by_offsets(ctx(), mixed_offsets());
    const placed_cut groups =
        placed_cut::by_offsets(ctx(), offsets_for({3, 0, 70, 1500, 1}), 12, dtype::i64);
    std::vector<std::int64_t> lengths(600, 3);
    lengths[7] = 40;
    lengths[300] = 0;
    lengths[301] = 4500;
    const placed_cut mostly_tiny = placed_cut::by_offsets(ctx(), offsets_for(lengths));
    const dense_array items = generate(type, ragged.items(), distribution::wide);
    const std::vector operations{op::sum, op::var, op::max, op::argmin};
    EXPECT_TRUE(slices_agree(ctx(), items, ragged, operations, {.offset = 1}));
    EXPECT_TRUE(slices_agree(ctx(), items, groups, operations));
    EXPECT_TRUE(slices_agree(ctx(), items, mostly_tiny, operations));
    const std::int64_t width = 1 + (static_cast<int>(type) % 8);
    EXPECT_TRUE(slices_agree(ctx(), items, placed_cut::along_axis(299, width, 1), operations));
    EXPECT_TRUE(slices_agree(ctx(), items, placed_cut::along_axis(150, (20 * width) + 1, 1),
                             operations, {.offset = width % 2 == 0 ? 0U : 1U}));
  }
}

TEST_P(segmented_kernels, rows_and_columns_of_many_pieces) {
  for (const dtype type : all_dtypes) {
    const std::int64_t length = 300000 / static_cast<std::int64_t>(size_of(type));
    const dense_array items = generate(type, 2 * length, distribution::gaussian);
    EXPECT_TRUE(slices_agree(ctx(), items, placed_cut::along_axis(2, length, 1),
                             {op::sum, op::var, op::min, op::argmax}));
    EXPECT_TRUE(slices_agree(ctx(), items, placed_cut::along_axis(2, length / 5, 5),
                             {op::sum, op::argmax}));
  }
}

// Enough for every multiprocessor, with rows that vectors do not divide.
TEST_P(segmented_kernels, columns_of_a_large_matrix) {
  const placed_cut cut = placed_cut::along_axis(1, (1 << 17) + 3, 163);
  EXPECT_TRUE(slices_agree(ctx(), generate(dtype::f32, cut.items(), distribution::gaussian), cut,
                           {op::sum}));
}

TEST_P(segmented_kernels, padded_rows_as_one_slice) {
  for (const dtype type : {dtype::u8, dtype::bf16, dtype::f32, dtype::f64}) {
    for (const auto& [length, pitch] : {std::pair{260, 272}, {256, 268}, {1301, 1303}}) {
      const dense_array items = generate(type, std::int64_t{37} * pitch, distribution::gaussian);
      const guarded placed(ctx(), items.bytes());
      const dense_array wanted(type, std::int64_t{37} * length);
      const std::size_t bytes = size_of(type);
      for (int row = 0; row < 37; ++row)
        std::copy_n(&items.bytes()[bytes * row * pitch], bytes * length,
                    &wanted.bytes()[bytes * row * length]);
      EXPECT_TRUE(agrees(ctx(), placed.view(type, layout::strided({37, length}, {pitch, 1})),
                         wanted.view(), {op::sum, op::var, op::argmax}));
    }
  }
}

// It is often exactly a tie.
TEST_P(segmented_kernels, std_of_two_items) {
  const placed_cut cuts[] = {
      placed_cut::along_axis(1500, 2, 1), placed_cut::along_axis(1, 2, 1500),
      placed_cut::by_offsets(ctx(), offsets_for(std::vector<std::int64_t>(1500, 2)))};
  for (const dtype type : {dtype::f32, dtype::f64, dtype::i64}) {
    for (const distribution kind :
         {distribution::gaussian, distribution::spread, distribution::any_finite}) {
      for (const placed_cut& cut : cuts)
        EXPECT_TRUE(slices_agree(ctx(), generate(type, 3000, kind), cut, {op::std},
                                 {.output = dtype::f64}));
    }
  }
}

TEST_P(segmented_kernels, a_great_many_tiny_segments) {
  std::vector<std::int64_t> lengths(400'000);
  for (std::size_t i = 0; i < lengths.size(); ++i)
    lengths[i] = i % 1013 == 0 ? 9 : static_cast<std::int64_t>(reference::random_bits(3, i) % 4);
  for (const auto& [type, offset_type] :
       {std::pair{dtype::f32, dtype::i32}, {dtype::i16, dtype::i64}}) {
    const placed_cut cut = placed_cut::by_offsets(ctx(), offsets_for(lengths), 1, offset_type);
    EXPECT_TRUE(
        slices_agree(ctx(), generate(type, cut.items(), distribution::gaussian), cut, {op::sum}));
  }
}

// Neighbouring segments share a tile, which one odd item among them must not spoil.
TEST_P(segmented_kernels, an_odd_item_touches_only_its_own_segment) {
  std::vector<std::int64_t> lengths(900);
  for (std::size_t i = 0; i < lengths.size(); ++i)
    lengths[i] = static_cast<std::int64_t>(i % 97 == 5 ? 3 * i : reference::random_bits(2, i) % 30);
  const placed_cut cut = placed_cut::by_offsets(ctx(), offsets_for(lengths));
  for (const dtype type : {dtype::f16, dtype::bf16, dtype::f32}) {
    for (const double odd : {1.0, 0x1p-24, 0x1p15, 0x1p40, -0x1p100, infinity, std::nan("")}) {
      std::vector<double> values = values_of(generate(type, cut.items(), distribution::gaussian));
      for (std::size_t i = 700; i < values.size(); i += 1 + (i / 8)) values[i] = odd;
      EXPECT_TRUE(slices_agree(ctx(), floats(type, values), cut, {op::sum, op::mean},
                               {.output = dtype::f32, .offset = odd == 1 ? 0U : 3U}))
          << odd;
    }
  }
}

// Runs of one slice may be scaled up, left alone and scaled down.
TEST_P(segmented_kernels, squares_that_would_overflow) {
  const placed_cut cuts[] = {placed_cut::along_axis(3, 4000, 1), placed_cut::along_axis(1, 300, 40),
                             placed_cut::along_axis(6000, 2, 1),
                             placed_cut::by_offsets(ctx(), offsets_for({1, 2, 9000, 0, 2997}))};
  for (const auto& exponents : std::vector<std::vector<int>>{
           {449}, {505}, {1020}, {500, 0, -600}, {-1040, 1000}, {0, 0, 0, 0, 0, 0, 460}}) {
    std::vector<double> values = values_of(generate(dtype::f64, 12000, distribution::gaussian));
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = std::ldexp(values[i], exponents[i / 97 % exponents.size()]);
    for (const placed_cut& cut : cuts)
      EXPECT_TRUE(slices_agree(ctx(), floats(dtype::f64, values), cut,
                               {op::sum_and_squares, op::norm, op::var, op::std}))
          << exponents[0];
  }
}

// Each warp would have so many items to sum again that a second launch shares them out.
TEST_P(segmented_kernels, tall_columns_that_cancel) {
  for (const auto& [type, rows, columns] :
       {std::tuple{dtype::f32, 5001, 32}, {dtype::f64, 33'001, 5}}) {
    const placed_cut cut = placed_cut::along_axis(1, rows, columns);
    std::vector<double> values = values_of(generate(type, cut.items(), distribution::wide));
    const int half = rows / 2 * columns;
    for (int i = 0; i < half; ++i) values[half + columns + i] = -values[i];
    std::fill_n(values.begin() + half, columns - 1, 0x1p-120);
    EXPECT_TRUE(slices_agree(ctx(), floats(type, values), cut, {op::sum, op::mean}));
  }
}

// Unlike items that cancel leave no estimate able to decide, so each slice is redone: by a team, by
// a warp, and by the grid.
TEST_P(segmented_kernels, slices_that_must_be_redone) {
  for (const dtype type : {dtype::f32, dtype::f64}) {
    for (const std::int64_t columns : {1, 2}) {
      const placed_cut cut = placed_cut::by_offsets(
          ctx(), offsets_for({5, 61, 301, 5, columns == 1 ? (1 << 20) + 9 : 4001, 9}), columns);
      std::vector<double> values = values_of(generate(type, cut.items(), distribution::wide));
      for (std::int64_t slice = 0; slice < cut.slices.slices(); ++slice) {
        const auto at = [&](std::int64_t row) -> double& {
          return values[cut.slices.first(slice) + (row * columns)];
        };
        const std::int64_t half = cut.slices.length(slice) / 2;
        for (std::int64_t row = 0; row < half; ++row) at(half + 1 + row) = -at(row);
        at(half) = 0x1p-120;
      }
      EXPECT_TRUE(
          slices_agree(ctx(), floats(type, values), cut, {op::sum, op::mean, op::sum_and_squares}));
    }
  }
}

}  // namespace
}  // namespace warpwright::testing

#include <cmath>
#include <limits>

#include "tests/support/drawing.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(segmented);

constexpr double infinity = std::numeric_limits<double>::infinity();

TEST_P(segmented, the_thirteen_shapes) {
  for (const distribution kind : {distribution::gaussian, distribution::wide}) {
    const dense_array items = generate(dtype::f32, 1 << 20, kind);
    for (const reference::segment_shape& shape : reference::standard_shapes()) {
      EXPECT_TRUE(slices_agree(ctx(), items,
                               placed_cut::by_offsets(ctx(), shape.offsets(items.count())),
                               {op::sum, op::argmax}))
          << shape.name();
    }
  }
}

TEST_P(segmented, a_million_pairs_four_giants_and_a_giant_among_singletons) {
  std::vector<std::int64_t> singletons(1 << 20, 1);
  singletons[1000] = 1 << 24;
  const dense_array items = generate(dtype::f32, 1 << 26, distribution::gaussian);
  for (const auto& lengths :
       {std::vector<std::int64_t>(1000000, 2), std::vector<std::int64_t>(4, 1 << 24), singletons}) {
    EXPECT_TRUE(
        slices_agree(ctx(), items, placed_cut::by_offsets(ctx(), offsets_for(lengths)), {op::sum}));
  }
}

TEST_P(segmented, any_axis_at_any_width) {
  const dense_array items = generate(dtype::f32, 300000, distribution::gaussian);
  for (const std::int64_t width : {1, 3, 4, 5, 32, 33, 100, 1024, 1025, 4099, 70001}) {
    const std::int64_t rows = items.count() / width;
    for (const placed_cut& cut :
         {placed_cut::along_axis(rows, width, 1), placed_cut::along_axis(1, rows, width),
          placed_cut::along_axis(2, rows / 2, width)}) {
      EXPECT_TRUE(slices_agree(ctx(), items, cut, {op::sum, op::argmin})) << width;
    }
  }
}

// Items of one sign and all their bits set take running sums to the edge of what f64 holds exactly.
TEST_P(segmented, sums_are_right_at_every_spread_of_sizes) {
  const placed_cut cut = placed_cut::by_offsets(
      ctx(), reference::segment_shape{reference::segment_shape::kind::uniform, 32}.offsets(20000));
  for (int spread = 14; spread < 34; ++spread) {
    std::vector<double> values(cut.items());
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = std::ldexp(0x1p24 - 1, i % 512 < 450 ? spread : 0);
    EXPECT_TRUE(
        slices_agree(ctx(), floats(dtype::f32, values), cut, {op::sum}, {.output = dtype::f64}))
        << spread;
  }
}

TEST_P(segmented, columns_of_tall_matrices) {
  for (const dtype type : {dtype::u8, dtype::bf16, dtype::f32, dtype::f64}) {
    const dense_array items = generate(type, 3000000, distribution::gaussian);
    for (const std::int64_t width : {2, 33, 64, 65, 258}) {
      const std::int64_t matrices = 1 + (width % 2);
      EXPECT_TRUE(slices_agree(
          ctx(), items, placed_cut::along_axis(matrices, items.count() / matrices / width, width),
          {op::sum, op::argmax}))
          << width;
    }
  }
}

TEST_P(segmented, columns_of_large_matrices_at_any_address) {
  for (const dtype type : {dtype::bf16, dtype::i32, dtype::f64}) {
    const auto count = static_cast<std::int64_t>(80000000 / size_of(type));
    const dense_array items = generate(type, count, distribution::gaussian);
    const auto agree = [&](std::int64_t matrices, std::int64_t rows, std::int64_t width,
                           op operation, std::size_t offset = 0) {
      return slices_agree(ctx(), items, placed_cut::along_axis(matrices, rows, width), {operation},
                          {.offset = offset});
    };
    EXPECT_TRUE(agree(1, (count / 21 / 4 * 4) - 1, 21, op::sum));
    EXPECT_TRUE(agree(2, count / 2 / 102 / 4 * 4, 102, op::max));
    EXPECT_TRUE(agree(3, count / 3 / 300, 300, op::min, type == dtype::i32 ? 1 : 0));
  }
}

TEST_P(segmented, rows_of_every_short_length) {
  for (const dtype type : {dtype::u8, dtype::f16, dtype::f32, dtype::i64}) {
    const dense_array items = generate(type, 100000, distribution::gaussian);
    for (std::int64_t width = 9; width < 1400; width += 1 + (width / 6)) {
      EXPECT_TRUE(slices_agree(ctx(), items, placed_cut::along_axis(71, width, 1),
                               {op::sum, op::argmin},
                               {.offset = static_cast<std::size_t>(width % 3)}))
          << width;
    }
  }
}

TEST_P(segmented, any_cut_of_any_items_matches_the_reference) {
  EXPECT_TRUE(rc::check([] {
    const std::int64_t columns = any_of(std::array{1, 1, 1, 2, 4, 7, 36});
    const std::vector<std::int64_t> lengths = any_lengths(40000 / columns);
    const placed_cut cut = between(0, 3) == 0 && lengths[0] > 0
                               ? placed_cut::along_axis(between(1, 3), lengths[0], columns)
                               : placed_cut::by_offsets(ctx(), offsets_for(lengths), columns,
                                                        any_of(std::array{dtype::i32, dtype::i64}));
    const dense_array items =
        generate(any_of(all_dtypes), cut.items(), any_of(all_distributions), between(0, 1000));
    const auto offset = between<std::size_t>(0, 4);
    require(slices_agree(ctx(), items, cut, {any_of(determined_ops())}, {.offset = offset}));
    require(slices_agree(
        ctx(), items, cut, {any_of(exact_ops())},
        {.output = any_of(float_dtypes), .options = {.ddof = between(0, 1)}, .offset = offset}));
    if (!is_float(items.type()))
      require(slices_agree(ctx(), items, cut, {op::sum_and_squares}, {.output = dtype::u64}));
  }));
}

// Few distinct values, of which the sums, means and variances often land on ties or on zero.
TEST_P(segmented, awkward_values_match_the_reference) {
  EXPECT_TRUE(rc::check([] {
    const dtype type = any_of(float_dtypes);
    const std::array pool{
        0.0,     -0.0,   1.0,      -1.0,     3.0,       0.1,      256.0,     2048.0,      0x1p24,
        -0x1p24, 0x1p53, 0x1p-24,  0x1p-100, -0x1p-149, 0x1p-540, 0x1p-1074, 65504.0,     3e38,
        -3e38,   1e15,   1e15 + 1, 1.7e308,  -1.7e308,  infinity, -infinity, std::nan("")};
    const std::array chosen{any_of(pool), any_of(pool), any_of(pool), any_of(pool)};
    const placed_cut cut =
        placed_cut::along_axis(24, any_of(std::array{1, 2, 3, 4, 6, 17, 40, 1100}), 1);
    std::vector<double> values(cut.items());
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = chosen[reference::random_bits(1, i) % (1 + (4 * i / values.size()))];
    require(slices_agree(ctx(), floats(type, values), cut, exact_ops(),
                         {.output = between(0, 1) == 0 ? type : any_of(float_dtypes)}));
  }));
}

TEST_P(segmented, empty_segments_get_the_fill_anywhere) {
  const placed_cut cut = placed_cut::by_offsets(ctx(), {0, 0, 2, 2, 2});
  const auto results = [&](dtype type, op operation,
                           std::optional<long double> fill = std::nullopt) {
    return values_of(
        reduce_segments(ctx(), floats(type, {3, 5}), cut, operation, {.options = {.fill = fill}}));
  };
  using list = std::vector<double>;
  EXPECT_EQ(results(dtype::f32, op::sum), (list{0, 8, 0, 0}));
  EXPECT_EQ(results(dtype::f16, op::min), (list{infinity, 3, infinity, infinity}));
  EXPECT_EQ(results(dtype::i8, op::max), (list{-128, 5, -128, -128}));
  EXPECT_EQ(results(dtype::u8, op::min), (list{255, 3, 255, 255}));
  EXPECT_EQ(results(dtype::f64, op::argmax), (list{-1, 1, -1, -1}));
  EXPECT_EQ(results(dtype::i32, op::mean, 0.5), (list{0.5, 4, 0.5, 0.5}));
  EXPECT_EQ(results(dtype::i16, op::sum_and_squares, -7), (list{-7, -7, 8, 34, -7, -7, -7, -7}));
  EXPECT_TRUE(std::isnan(results(dtype::f32, op::var).back()));
  EXPECT_TRUE(
      refuses("fill is 300, which u8 cannot hold", [&] { results(dtype::u8, op::min, 300); }));
  EXPECT_TRUE(refuses("fill is 0.5", [&] { results(dtype::i32, op::sum, 0.5); }));

  const dense_array none(dtype::f32, 0);
  const placed_cut empty_axis = placed_cut::along_axis(2, 0, 3);
  for (const op operation : extremum_ops()) {
    EXPECT_TRUE(refuses(std::string(name(operation)) + ": the axis is empty",
                        [&] { reduce_segments(ctx(), none, empty_axis, operation); }));
    EXPECT_EQ(
        values_of(reduce_segments(ctx(), none, empty_axis, operation, {.options = {.fill = 7}})),
        list(6, 7));
    EXPECT_EQ(reduce_segments(ctx(), none, placed_cut::along_axis(0, 3, 1), operation).count(), 0);
  }
  EXPECT_EQ(
      values_of(reduce_segments(ctx(), none, placed_cut::by_offsets(ctx(), {0, 0, 0}), op::sum)),
      list(2, 0));
  EXPECT_EQ(reduce_segments(ctx(), none, placed_cut::by_offsets(ctx(), {0}), op::sum).count(), 0);
}

TEST_P(segmented, offsets_may_leave_rows_out) {
  const placed_cut cut = placed_cut::by_offsets(ctx(), {1, 3, 4}, 1, dtype::i64, 5);
  EXPECT_EQ(values_of(reduce_segments(ctx(), floats(dtype::f32, {1, 2, 4, 8, 16}), cut, op::sum)),
            (std::vector<double>{6, 8}));
}

TEST_P(segmented, strided_matrices_give_the_bits_of_their_copies) {
  constexpr std::int64_t rows = 300;
  constexpr std::int64_t columns = 1100;
  const dense_array storage = generate(dtype::f32, 3 * rows * columns, distribution::wide);
  const guarded placed(ctx(), storage.bytes());
  for (const auto [row_stride, column_stride] : std::vector<std::array<std::int64_t, 2>>{
           {columns + 3, 1}, {1, rows}, {-columns, 1}, {2 * columns, -2}, {0, 1}}) {
    const std::int64_t origin =
        (row_stride < 0 ? rows * columns : 0) + (column_stride < 0 ? 2 * columns : 0);
    const array_view view{static_cast<float*>(placed.data()) + origin, dtype::f32,
                          layout::strided({rows, columns}, {row_stride, column_stride}),
                          GetParam()};
    const dense_array copy(dtype::f32, rows * columns);
    for (std::int64_t i = 0; i < copy.count(); ++i)
      copy.items<float>()[i] =
          storage
              .items<float>()[origin + (i / columns * row_stride) + (i % columns * column_stride)];
    for (const int along : {0, -1}) {
      const placed_cut cut = along == 0 ? placed_cut::along_axis(1, rows, columns)
                                        : placed_cut::along_axis(rows, columns, 1);
      for (const op operation : {op::sum, op::argmax}) {
        const dense_array wanted = reduce_segments(ctx(), copy, cut, operation);
        const guarded output(ctx(), wanted.bytes().size());
        segmented_reduce(ctx(), view, axis{along}, output.view(wanted.type(), wanted.count()),
                         operation);
        EXPECT_TRUE(same_bytes(read_back(output, wanted.type()), wanted))
            << row_stride << ", " << column_stride << " along " << along;
      }
    }
  }
}

TEST(cpu, every_instruction_set_sums_columns) {
  for_each_instruction_set([] {
    for (const auto& [rows, width] : {std::pair{1, 9}, {7, 600}, {131, 5}, {1003, 17}, {66, 100}}) {
      const placed_cut cut = placed_cut::along_axis(2, rows, width);
      for (const dtype type : {dtype::f16, dtype::bf16, dtype::f32}) {
        std::vector<double> values = values_of(generate(type, cut.items(), distribution::gaussian));
        // Each pair cancels in its column, and leaves a sum that has lost the items between.
        for (std::size_t i = 0; const double odd : {0x1p-24, 0x1p15, 0x1p40, 0x1p100, infinity}) {
          values[i] = odd;
          values[(static_cast<std::size_t>(rows / 2) * width) + i++] = -odd;
        }
        for (const dtype output : {type, dtype::f64}) {
          EXPECT_TRUE(slices_agree(context::cpu(), floats(type, values), cut, {op::sum, op::mean},
                                   {.output = output}))
              << rows << " x " << width;
        }
      }
    }
  });
}

}  // namespace
}  // namespace warpwright::testing

#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "tests/support/drawing.hpp"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(scans);
WARPWRIGHT_DEVICE_SUITE(scan_kernels);

using list = std::vector<double>;
constexpr double infinity = std::numeric_limits<double>::infinity();

std::vector<dtype> sum_outputs(dtype input) {
  std::vector<dtype> outputs;
  for (const dtype type : all_dtypes) {
    const bool suits = is_float(input)
                           ? type == input || (is_float(type) && size_of(type) > size_of(input))
                           : !is_float(type) && size_of(type) >= size_of(input);
    if (suits) outputs.push_back(type);
  }
  return outputs;
}

TEST_P(scan_kernels, each_pair_of_dtypes) {
  const placed_cut ragged = placed_cut::by_offsets(ctx(), offsets_for({0, 1, 31, 0, 17000, 2, 0}));
  const placed_cut columns = placed_cut::along_axis(2, 150, 37);
  const placed_cut short_columns = placed_cut::along_axis(2, 19, 37);
  const placed_cut few_columns = placed_cut::along_axis(5, 333, 3);
  const placed_cut aligned_columns = placed_cut::along_axis(1, 1300, 12);
  for (const dtype type : all_dtypes) {
    const dense_array items = generate(type, ragged.items(), distribution::gaussian);
    for (const placed_cut* cut :
         {&ragged, &columns, &short_columns, &few_columns, &aligned_columns}) {
      for (const dtype output : sum_outputs(type)) {
        if (!is_unsigned(output)) {
          EXPECT_TRUE(scan_agrees(ctx(), items, cut, {.output = output}));
        }
      }
      EXPECT_TRUE(scan_agrees(
          ctx(), items, cut,
          {.options = {.operation = op::min, .exclusive = true, .reverse = true}, .offset = 1}));
    }
  }
}

TEST_P(scans, running_sums_are_wider_than_their_outputs) {
  EXPECT_EQ(
      values_of(scan_copy(ctx(), floats(dtype::f16, {60000, 60000, -60000, -60000}), nullptr)),
      (list{60000, infinity, 60000, 0}));
  EXPECT_EQ(values_of(scan_copy(ctx(), floats(dtype::i8, {120, 20, 5, 1}), nullptr,
                                {.output = dtype::i32, .options = {.exclusive = true}})),
            (list{0, 120, 140, 145}));
  list ones(20001, 1);
  ones[0] = 0x1p24;
  EXPECT_EQ(values_of(scan_copy(ctx(), floats(dtype::f32, ones), nullptr)).back(), 0x1p24 + 20000);
}

TEST_P(scans, sizes_round_every_edge) {
  for (const std::int64_t edge : {1, 32, 36, 52, 1152, 1664, 9216, 13312, 31'744, 32 * 2304,
                                  32 * 3328, 1025 * 9216, 1025 * 13312}) {
    if (edge > 1 << 20 && !on_gpu()) continue;  // Those are edges of a GPU's tree.
    for (const std::int64_t count : {edge - 1, edge, edge + 1}) {
      EXPECT_TRUE(scan_agrees(ctx(), generate(dtype::i32, count, distribution::gaussian), nullptr,
                              {.in_place = true}));
      EXPECT_TRUE(scan_agrees(ctx(), generate(dtype::f32, count, distribution::gaussian), nullptr,
                              {.options = {.exclusive = count % 2 == 0}}));
    }
  }
}

TEST_P(scans, a_hundred_runs_give_the_same_bits) {
  const dense_array items =
      generate(dtype::f32, on_gpu() ? 1 << 24 : 1 << 20, distribution::gaussian);
  const dense_array first = scan_copy(ctx(), items, nullptr);
  const guarded input(ctx(), items.bytes());
  const buffer output(ctx(), items.bytes().size());
  for (int run = 0; run < 100; ++run) {
    scan(ctx(), input.view<float>(items.count()), output.view<float>(items.count()));
    output.download(items.bytes().data(), output.bytes());
    ASSERT_EQ(std::memcmp(items.bytes().data(), first.bytes().data(), output.bytes()), 0) << run;
  }
}

TEST_P(scans, address_and_threads_change_no_bit) {
  const dense_array items = generate(dtype::f64, 300007, distribution::gaussian);
  const dense_array usual = scan_copy(ctx(), items, nullptr);
  EXPECT_TRUE(same_bytes(scan_copy(ctx(), items, nullptr, {.offset = 1}), usual));
  EXPECT_TRUE(same_bytes(scan_copy(ctx(), items, nullptr, {.offset = 3, .in_place = true}), usual));
  for (const int threads : {1, 5}) {
    EXPECT_TRUE(same_bytes(
        scan_copy(on_gpu() ? ctx() : context::cpu({.threads = threads}), items, nullptr), usual));
  }
}

TEST_P(scans, an_infinity_or_nan_reaches_only_what_follows_it_in_its_segment) {
  const placed_cut ragged = placed_cut::by_offsets(ctx(), offsets_for({3, 40000, 5, 20000, 9992}));
  const placed_cut rows = placed_cut::along_axis(700, 100, 1);
  const placed_cut columns = placed_cut::along_axis(1, 10000, 7);
  for (const dtype type : float_dtypes) {
    list values = values_of(unit_steps(type, 70000));
    values[1] = values[30001] = infinity;
    values[35006] = -infinity;
    values[60007] = std::nan("");
    for (const placed_cut* cut :
         {&ragged, &rows, &columns, static_cast<const placed_cut*>(nullptr)}) {
      for (const bool exclusive : {false, true}) {
        EXPECT_TRUE(
            scan_agrees(ctx(), floats(type, values), cut, {.options = {.exclusive = exclusive}}));
        EXPECT_TRUE(scan_agrees(ctx(), floats(type, values), cut,
                                {.options = {.operation = op::max, .exclusive = exclusive}}));
      }
    }
  }
}

TEST_P(scans, the_thirteen_shapes) {
  const dense_array items = generate(dtype::f32, 1 << 20, distribution::gaussian);
  for (const reference::segment_shape& shape : reference::standard_shapes()) {
    const placed_cut cut = placed_cut::by_offsets(ctx(), shape.offsets(items.count()));
    EXPECT_TRUE(scan_agrees(ctx(), items, &cut)) << shape.name();
  }
}

/// A GPU's threads take longer rows of such inputs. Some tiles have a head, and some have none.
TEST_P(scan_kernels, rows_of_over_a_million_items_in_all) {
  const placed_cut cut = placed_cut::along_axis(53, 20'001, 1);
  for (const dtype type : {dtype::u8, dtype::i32, dtype::bf16, dtype::f32, dtype::f64}) {
    const dense_array items = generate(type, cut.items(), distribution::wide);
    EXPECT_TRUE(scan_agrees(ctx(), items, &cut));
    EXPECT_TRUE(scan_agrees(ctx(), items, &cut, {.options = {.operation = op::max}}));
  }
}

TEST_P(scan_kernels, columns_of_many_tiles) {
  for (const dtype type : {dtype::i16, dtype::f32}) {
    const placed_cut cut = placed_cut::along_axis(2, 140001, 3);
    EXPECT_TRUE(scan_agrees(ctx(), generate(type, cut.items(), distribution::gaussian), &cut));
  }
}

TEST_P(scan_kernels, aligned_columns_in_either_direction) {
  for (const dtype type : {dtype::u8, dtype::bf16, dtype::i32, dtype::f32, dtype::f64}) {
    for (const placed_cut& cut :
         {placed_cut::along_axis(2, 2500, 20), placed_cut::along_axis(9, 832, 4),
          placed_cut::along_axis(1, 1664, 100)}) {
      const dense_array items = generate(type, cut.items(), distribution::gaussian);
      EXPECT_TRUE(scan_agrees(ctx(), items, &cut, {.options = {.reverse = true}}));
      EXPECT_TRUE(
          scan_agrees(ctx(), items, &cut, {.options = {.operation = op::max}, .in_place = true}));
    }
  }
}

TEST_P(scans, the_tensor_core_strategies_refuse_to_reverse) {
  const guarded items(ctx(), 64);
  const output_view both = items.view(dtype::f16, 32);
  EXPECT_TRUE(refuses("cannot reverse", [&] {
    scan(ctx(), both, both, {.strategy = strategy::tensor_core, .reverse = true});
  }));
}

TEST_P(scans, very_many_columns) {
  const placed_cut cut = placed_cut::along_axis(3, 35, 17'000);
  for (const dtype type : {dtype::i32, dtype::f32})
    EXPECT_TRUE(scan_agrees(ctx(), generate(type, cut.items(), distribution::wide), &cut));
}

TEST_P(scan_kernels, crowds_of_empty_segments) {
  std::vector<std::int64_t> lengths(150'000);
  for (std::size_t i = 0; i < lengths.size(); i += 1 + (i % 997)) lengths[i] = 1 + (i % 3);
  lengths[70'000] = 30'000;
  const placed_cut cut = placed_cut::by_offsets(ctx(), offsets_for(lengths));
  for (const dtype type : {dtype::i32, dtype::f32}) {
    for (const bool reverse : {false, true})
      EXPECT_TRUE(scan_agrees(ctx(), generate(type, cut.items(), distribution::gaussian), &cut,
                              {.options = {.reverse = reverse}}));
  }
}

TEST_P(scan_kernels, a_bad_offset_in_a_crowd_is_named) {
  std::vector<int> offsets(100'000, 5);
  offsets[77'777] = 4;
  const guarded cuts(ctx(), bytes_of(offsets));
  const guarded items(ctx(), bytes_of(std::vector<float>(10)));
  const guarded sums(ctx(), 10 * sizeof(float));
  for (const bool reverse : {false, true}) {
    EXPECT_TRUE(refuses("offsets[77777]", [&] {
      segmented_scan(ctx(), items.view<float>(10), array_view(cuts.view<int>(std::ssize(offsets))),
                     sums.view<float>(10), {.reverse = reverse});
      ctx().synchronize();
    }));
  }
}

TEST_P(scans, any_cut_of_any_items_matches_the_reference) {
  EXPECT_TRUE(rc::check([] {
    const std::int64_t columns = any_of(std::array{1, 1, 1, 2, 3, 11, 70});
    const std::vector<std::int64_t> lengths = any_lengths(40000 / columns);
    const placed_cut cut = columns > 1 || between(0, 2) == 0
                               ? placed_cut::along_axis(between(0, 5), lengths[0], columns)
                               : placed_cut::by_offsets(ctx(), offsets_for(lengths), 1,
                                                        any_of(std::array{dtype::i32, dtype::i64}));
    const dtype type = any_of(all_dtypes);
    const op operation = any_of(std::array{op::sum, op::sum, op::min, op::max});
    require(scan_agrees(ctx(),
                        generate(type, cut.items(), distribution::gaussian, between(0, 1000)), &cut,
                        {.output = operation == op::sum ? any_of(sum_outputs(type)) : type,
                         .options = {.operation = operation,
                                     .exclusive = between(0, 1) == 1,
                                     .reverse = between(0, 2) == 0},
                         .offset = between<std::size_t>(0, 2),
                         .in_place = between(0, 2) == 0}));
  }));
}

TEST_P(scans, strided_views_are_read_and_written_where_they_say) {
  constexpr std::int64_t rows = 130;
  constexpr std::int64_t columns = 170;
  const dense_array items = generate(dtype::i64, 2 * rows * columns, distribution::gaussian);
  const guarded input(ctx(), items.bytes());
  const std::vector<std::array<std::int64_t, 2>> strides{
      {columns + 5, 1}, {1, rows}, {2 * columns, 2}};
  for (const auto& from : strides) {
    for (const auto& to : strides) {
      for (const int along : {0, 1}) {
        const guarded output(ctx(), items.bytes());
        segmented_scan(ctx(),
                       input.view<std::uint64_t>(layout::strided(std::array{rows, columns}, from)),
                       axis{along},
                       output.view<std::uint64_t>(layout::strided(std::array{rows, columns}, to)));
        const dense_array wanted = read_back(input, dtype::u64);
        const auto sums = wanted.items<std::uint64_t>();
        for (std::int64_t i = 0; i < rows * columns; ++i) {
          const std::array at{i / columns, i % columns};
          const std::int64_t place = (at[0] * to[0]) + (at[1] * to[1]);
          sums[place] = items.items<std::uint64_t>()[(at[0] * from[0]) + (at[1] * from[1])] +
                        (at[along] > 0 ? sums[place - to[along]] : 0);
        }
        EXPECT_TRUE(same_bytes(read_back(output, dtype::u64), wanted));
      }
    }
  }
}

TEST_P(scans, a_live_count_limits_what_is_written) {
  constexpr int capacity = 100000;
  const guarded ones(ctx(), bytes_of(std::vector<int>(capacity, 1)));
  for (const std::int64_t live : {-1, 0, 5, 8192, 70001, 1 << 20}) {
    const guarded count(ctx(), bytes_of(std::array{live}));
    std::vector<int> wanted(capacity, -1);
    const guarded sums(ctx(), bytes_of(wanted));
    scan(ctx(), ones.view<int>(capacity), sums.view<int>(capacity),
         {.count = count.view<std::int64_t>(1)});
    std::iota(wanted.begin(), wanted.begin() + std::clamp<std::int64_t>(live, 0, capacity), 1);
    EXPECT_TRUE(std::ranges::equal(sums.contents(), bytes_of(wanted))) << live;
    scan(ctx(), ones.view<int>(capacity), sums.view<int>(capacity),
         {.count = count.view<std::int64_t>(1), .reverse = true});
    std::reverse(wanted.begin(), wanted.begin() + std::clamp<std::int64_t>(live, 0, capacity));
    EXPECT_TRUE(std::ranges::equal(sums.contents(), bytes_of(wanted))) << live;
  }
}

TEST_P(scans, every_nan_of_a_running_sum_is_the_positive_quiet_one) {
  constexpr double endless = std::numeric_limits<double>::infinity();
  for (const dtype type : float_dtypes) {
    const scalar wanted = floats(type, {std::numeric_limits<double>::quiet_NaN()}).at(0);
    for (const double second : {-endless, -std::numeric_limits<double>::quiet_NaN()}) {
      std::vector<double> values(40000, 1);
      values[0] = endless;
      values[2] = second;
      const placed_cut columns = placed_cut::along_axis(1, 20000, 2);
      for (const placed_cut* cut : {static_cast<const placed_cut*>(nullptr), &columns}) {
        const dense_array sums = scan_copy(ctx(), floats(type, values), cut);
        for (std::int64_t i = 2; i < sums.count(); i += 2)
          ASSERT_EQ(sums.at(i).bits, wanted.bits) << i;
      }
    }
  }
}

}  // namespace
}  // namespace warpwright::testing

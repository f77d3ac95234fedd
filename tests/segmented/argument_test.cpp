// Bad arguments, bad offsets and scratch, for segmented reductions and scans alike.

#include <cfenv>
#include <cmath>
#include <functional>

#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(cut_arguments);
WARPWRIGHT_DEVICE_SUITE(bad_offset_kernels);

TEST_P(bad_offset_kernels, the_first_is_named_nothing_strays_and_inputs_are_spared) {
  constexpr std::int64_t rows = 30000;
  std::vector<std::int64_t> overlapping(2001, rows);
  for (std::size_t i = 0; i + 1 < overlapping.size(); i += 2) overlapping[i] = 0;
  std::vector<std::int64_t> tiny = offsets_for(std::vector<std::int64_t>(rows / 2, 2));
  tiny[9000] = tiny[9001] = rows + 1;
  const std::vector<std::pair<std::vector<std::int64_t>, int>> cases{
      {{0, 10, 5, 3, rows}, 2},
      {{-1, 10, rows}, 0},
      {{0, rows + 1, rows + 2}, 1},
      {{0, 9000, INT64_MAX, INT64_MIN, rows}, 2},
      {{0, 20000, -5, rows}, 2},
      {overlapping, 2},
      {tiny, 9000}};
  const dense_array items = generate(dtype::f32, 3 * rows, distribution::wide);
  for (const auto& [offsets, first_bad] : cases) {
    const std::string words = "offsets[" + std::to_string(first_bad) + "]";
    const placed_cut flat = placed_cut::by_offsets(ctx(), offsets, 1, dtype::i64, rows);
    const placed_cut groups = placed_cut::by_offsets(ctx(), offsets, 3, dtype::i64, rows);
    EXPECT_TRUE(refuses(words, [&] { reduce_segments(ctx(), items, flat, op::sum); }));
    EXPECT_TRUE(refuses(words, [&] { reduce_segments(ctx(), items, groups, op::var); }));
    EXPECT_TRUE(refuses(words, [&] { scan_copy(ctx(), items, &flat); }));
    EXPECT_NO_THROW(ctx().synchronize()) << "a fault is reported once";

    for (const std::int64_t stride : {1, 3}) {
      const guarded memory(ctx(), items.bytes());
      const auto all = memory.view<float>(layout::strided({rows}, {stride}));
      const auto spares = [&](const auto& call) {
        EXPECT_TRUE(refuses(words, [&] {
          call();
          ctx().synchronize();
        }));
        EXPECT_TRUE(memory.unchanged()) << words;
      };
      spares([&] { segmented_scan(ctx(), all, flat.cut(), all); });
      spares([&] { segmented_sort(ctx(), all, flat.cut(), all); });
    }
  }
}

TEST_P(bad_offset_kernels, any_call_that_waits_for_a_result_reports_them) {
  const guarded items(ctx(), bytes_of(std::array{1, 2, 3}));
  const guarded offsets(ctx(), bytes_of(std::array{0, 9}));
  const buffer output(ctx(), 3 * sizeof(int));
  const std::array<std::function<void()>, 2> waits{
      [&] { sum<std::int64_t>(ctx(), items.view<int>(3)); },
      [&] {
        int first = 0;
        output.download(&first, sizeof(first));
      }};
  for (const auto& wait : waits) {
    EXPECT_TRUE(refuses("offsets[1]", [&] {
      segmented_scan(ctx(), items.view<int>(3), offsets.view<int>(2), output.view<int>(3));
      wait();
    }));
    EXPECT_NO_THROW(wait());
  }
}

TEST_P(cut_arguments, a_fill_is_rounded_once_to_nearest_in_any_rounding_mode) {
  const guarded input(ctx(), 8);
  const guarded offsets(ctx(), bytes_of(std::array{0, 0}));
  for (const int mode : {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO}) {
    const auto filled = [&](dtype type, long double fill) {
      const guarded output(ctx(), size_of(type));
      std::fesetround(mode);
      segmented_reduce(ctx(), input.view(type, 1), offsets.view<int>(2), output.view(type, 1),
                       op::max, {.fill = fill});
      std::fesetround(FE_TONEAREST);
      return scalar::at(type, output.contents().data());
    };
    EXPECT_EQ(filled(dtype::f64, 0.1L), scalar::of(0.1));
    EXPECT_EQ(filled(dtype::f64, -0.1L), scalar::of(-0.1));
    EXPECT_EQ(filled(dtype::f64, -0.0L), scalar::of(-0.0));
    EXPECT_EQ(filled(dtype::f64, 0x3p-1076L), scalar::of(0x1p-1074));
    EXPECT_EQ(filled(dtype::f64, 0x1p-2000L), scalar::of(0.0));
    EXPECT_EQ(filled(dtype::f64, -0x1p2000L), scalar::of(-HUGE_VAL));
    // A tie, and a value just above it that an f64 would make a tie.
    EXPECT_EQ(filled(dtype::f32, 0x1.000001p0L), scalar::of(1.0F));
    EXPECT_EQ(filled(dtype::f32, 0x1.000001000000001p0L), scalar::of(0x1.000002p0F));
  }
}

TEST_P(cut_arguments, bad_ones_write_nothing) {
  const guarded input(ctx(), 4096);
  const guarded output(ctx(), 4096);
  const guarded offsets(ctx(), bytes_of(std::array{0, 2, 4, 4}));
  const auto matrix = input.view<float>({4, 6});
  const auto reducing = [&](const array_view& items, const segments& cut, const layout& shape,
                            segmented_options options = {}) {
    return [=, &output] {
      segmented_reduce(ctx(), items, cut, output.view<float>(shape), op::sum, options);
    };
  };
  EXPECT_TRUE(refuses("axis is 2, and input has 2 axes", reducing(matrix, axis{2}, 4)));
  EXPECT_TRUE(refuses("axis is -3", reducing(matrix, axis{-3}, 4)));
  EXPECT_TRUE(refuses("output has 4 items; it must have 6", reducing(matrix, axis{0}, 4)));
  EXPECT_TRUE(refuses("it must have 18", reducing(matrix, offsets.view<int>(4), 3)));
  EXPECT_TRUE(
      refuses("output must be contiguous", reducing(matrix, axis{1}, layout::strided({4}, {2}))));
  EXPECT_TRUE(refuses("must be i32 or i64", reducing(matrix, offsets.view<unsigned>(4), 18)));
  EXPECT_TRUE(refuses("one contiguous axis", reducing(matrix, offsets.view<int>(0), 0)));
  EXPECT_TRUE(refuses("output overlaps offsets", reducing(matrix, output.view<int>(2), 6)));
  EXPECT_TRUE(refuses("for whole-array",
                      reducing(matrix, axis{1}, 4, {.strategy = strategy::cooperative})));
  EXPECT_TRUE(refuses("f16 or bf16 input",
                      reducing(matrix, axis{1}, 4, {.strategy = strategy::tensor_core})));
  EXPECT_TRUE(refuses("along the last axis", reducing(input.view<float16>({4, 6}), axis{0}, 6,
                                                      {.strategy = strategy::tensor_core})));

  const auto scanning = [&](const output_view& results, scan_options options = {}) {
    return [=] { scan(ctx(), matrix, results, options); };
  };
  EXPECT_TRUE(refuses("it must have 24", scanning(output.view<float>(23))));
  EXPECT_TRUE(refuses("a wider float type", scanning(output.view<float16>(24))));
  EXPECT_TRUE(
      refuses("sum, min or max", scanning(output.view<float>(24), {.operation = op::mean})));
  EXPECT_TRUE(
      refuses("share an address", scanning(output.view<float>(layout::strided({4, 6}, {5, 1})))));
  EXPECT_TRUE(refuses("output overlaps input", scanning(input.view<double>(24))));
  EXPECT_TRUE(refuses("output overlaps input", scanning({static_cast<float*>(input.data()) + 1,
                                                         dtype::f32, 24, GetParam()})));
  EXPECT_TRUE(refuses("the input's shape",
                      [&] { segmented_scan(ctx(), matrix, axis{0}, output.view<float>({6, 4})); }));
  EXPECT_TRUE(refuses("one axis", [&] {
    segmented_scan(ctx(), matrix, offsets.view<int>(4), output.view<float>(24));
  }));
  EXPECT_TRUE(input.unchanged());
  EXPECT_TRUE(output.unchanged());
}

TEST_P(cut_arguments, the_callers_scratch_may_be_dirty_but_not_short) {
  const dense_array items = generate(dtype::f32, 1 << 20, distribution::wide);
  const placed_cut cut = placed_cut::by_offsets(ctx(), offsets_for({5, 700000, 0, 3000, 300000}));
  const std::array<std::function<bool(const context&)>, 2> checks{
      [&](const context& device) -> bool { return slices_agree(device, items, cut, {op::sum}); },
      [&](const context& device) -> bool { return scan_agrees(device, items, &cut); }};
  for (const auto& check : checks) {
    const std::size_t bytes = scratch_bytes(ctx(), check);
    for (const std::size_t offset : {0, 3}) {
      const guarded space(ctx(), bytes, offset);
      EXPECT_TRUE(check(ctx(scratch_buffer{space.data(), bytes})));
      EXPECT_EQ(space.unchanged(), bytes == 0);
      if (bytes == 0) continue;
      EXPECT_TRUE(
          refuses("scratch has", [&] { check(ctx(scratch_buffer{space.data(), bytes - 1})); }));
    }
  }
}

using gpu_scratch = gpu_test;

TEST_F(gpu_scratch, stays_under_a_few_percent_of_the_input_and_a_mebibyte) {
  const context gpu = context::cuda();
  constexpr std::int64_t count = 1 << 26;
  const buffer input(gpu, 8 * count);
  const buffer output(gpu, 8 * count);
  const buffer bounds(gpu, 4000);
  for (const dtype type : {dtype::u8, dtype::f16, dtype::f32, dtype::f64}) {
    for (const std::int64_t width : {1, 2, 5, 100, 4096, 1 << 16, 1 << 22}) {
      const std::int64_t rows = count / width;
      const array_view matrix = input.view(type, {rows, width});
      const std::size_t bytes = scratch_bytes(gpu, [&](const context& dry) {
        for (const op operation : {op::sum, op::var, op::argmax}) {
          const dtype result = result_dtype(operation, type);
          segmented_reduce(dry, matrix, axis{0}, output.view(result, width), operation);
          segmented_reduce(dry, matrix, axis{1}, output.view(result, rows), operation);
          segmented_reduce(dry, matrix, bounds.view<int>(10), output.view(result, 9 * width),
                           operation);
        }
      });
      const std::size_t scan_bytes = scratch_bytes(gpu, [&](const context& dry) {
        for (const int along : {0, 1})
          segmented_scan(dry, matrix, axis{along},
                         output.view(scan_dtype(op::sum, type), matrix.layout));
        segmented_scan(dry, input.view(type, count), bounds.view<int>(10),
                       output.view(scan_dtype(op::sum, type), count));
      });
      EXPECT_LT(bytes, (count * size_of(type) / 50) + (1 << 20)) << name(type) << ", " << width;
      EXPECT_LT(scan_bytes, (count * size_of(type) * 3 / 100) + (1 << 20))
          << name(type) << ", " << width;
    }
  }
}

}  // namespace
}  // namespace warpwright::testing

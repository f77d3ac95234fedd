// The tensor-core strategies. Sums of unit steps are exact in f32, so they must match to the bit.

#include <cmath>
#include <limits>

#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(tensor_cores);
WARPWRIGHT_DEVICE_SUITE(tensor_core_kernels);

void expect_exact(const context& ctx, const dense_array& items, const placed_cut& cut, strategy how,
                  int threads, std::size_t offset = 0) {
  SCOPED_TRACE(::testing::Message() << cut.shape.extent(0) << " rows of " << cut.shape.extent(1)
                                    << ", " << name(how) << ", " << threads);
  const auto same = [](const dense_array& a, const dense_array& b) {
    return std::ranges::equal(values_of(a), values_of(b), [](double x, double y) {
      return x == y || (std::isnan(x) && std::isnan(y));
    });
  };
  EXPECT_TRUE(
      same(reduce_segments(ctx, items, cut, op::sum,
                           {.options = {.strategy = how, .threads = threads}, .offset = offset}),
           reduce_segments(ctx, items, cut, op::sum)));
  for (const bool exclusive : {false, true}) {
    const scan_variation usual{.output = dtype::f32,
                               .options = {.exclusive = exclusive},
                               .offset = offset,
                               .in_place = exclusive};
    scan_variation chosen = usual;
    chosen.options = {.exclusive = exclusive, .strategy = how, .threads = threads};
    EXPECT_TRUE(same(scan_copy(ctx, items, &cut, chosen), scan_copy(ctx, items, &cut, usual)))
        << exclusive;
  }
}

TEST_P(tensor_core_kernels, each_way_to_run) {
  for (const dtype type : {dtype::f16, dtype::bf16}) {
    const dense_array items = unit_steps(type, 50002);
    expect_exact(ctx(), items, placed_cut::along_axis(99, 16, 1), strategy::tensor_core, 0);
    for (const strategy how : tensor_core_strategies)
      expect_exact(ctx(), items, placed_cut::along_axis(2, 25001, 1), how, 64);
  }
}

TEST_P(tensor_cores, rows_of_any_length_at_any_address) {
  const dense_array items = unit_steps(dtype::f16, 60000);
  for (const std::int64_t length : {1,   7,   15,  16,  17,   32,   48,   64,   100,   128,  240,
                                    256, 257, 512, 768, 1024, 1040, 2048, 4096, 16384, 20000}) {
    for (const std::size_t offset : {0, 1}) {
      expect_exact(
          ctx(), items,
          placed_cut::along_axis(std::min<std::int64_t>(items.count() / length, 333), length, 1),
          strategy::tensor_core, 0, offset);
    }
  }
}

TEST_P(tensor_cores, whole_arrays_with_one_to_sixteen_warps) {
  const dense_array items = unit_steps(dtype::bf16, 150001);
  const auto wanted = reference::reduce(items.view(), op::sum, dtype::f32);
  for (const strategy how : tensor_core_strategies) {
    for (int warps = 1; warps <= 16; ++warps) {
      EXPECT_EQ(
          reduce_copy(ctx(), items.view(), op::sum, {.options = {how, warps % 3, 32 * warps}}),
          wanted);
      EXPECT_TRUE(
          scan_agrees(ctx(), items, nullptr,
                      {.output = dtype::f32, .options = {.strategy = how, .threads = 32 * warps}}));
    }
  }
}

TEST_P(tensor_cores, an_infinity_or_nan_stays_in_its_row_and_after_its_place) {
  for (const dtype type : {dtype::f16, dtype::bf16}) {
    std::vector<double> values = values_of(unit_steps(type, 40960));
    values[21] = values[5000] = std::numeric_limits<double>::infinity();
    values[30011] = std::nan("");
    for (const std::int64_t length : {16, 32, 256, 20480}) {
      expect_exact(ctx(), floats(type, values), placed_cut::along_axis(40960 / length, length, 1),
                   strategy::tensor_core, 0);
    }
  }
}

TEST_P(tensor_cores, sums_are_kept_in_f32_and_within_their_bound) {
  const std::vector halves(1 << 20, float16(0.001));
  const scalar sum = reduce_copy(ctx(), host_array(halves), op::sum,
                                 {.options = {.strategy = strategy::tensor_core}})
                         .front();
  EXPECT_NEAR(static_cast<double>(sum.value()), 1049, 0.01);

  const dense_array items = generate(dtype::f16, 1 << 20, distribution::gaussian);
  const placed_cut cut = placed_cut::along_axis(4096, 256, 1);
  const dense_array sums =
      reduce_segments(ctx(), items, cut, op::sum, {.options = {.strategy = strategy::tensor_core}});
  EXPECT_EQ(reference::compare_sums(items, cut.slices, sums, false).wrong, -1);
  EXPECT_TRUE(scan_agrees(ctx(), items, nullptr,
                          {.output = dtype::f32, .options = {.strategy = strategy::tensor_core}}));
}

}  // namespace
}  // namespace warpwright::testing

#include <thread>
#include <vector>

#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(scratch);

/// Large enough for several blocks or threads, which is when scratch is needed.
constexpr std::int64_t count = 200003;

std::size_t bytes_for(const context& ctx, const array_view& input, op operation,
                      const reduce_options& options = {}) {
  const guarded output(ctx, 16);
  const std::size_t bytes = scratch_bytes(ctx, [&](const context& dry) {
    reduce(dry, input, output.view(result_dtype(operation, input.type), result_size(operation)),
           operation, options);
  });
  EXPECT_TRUE(output.unchanged()) << "measuring ran the call";
  return bytes;
}

/// Those of these operations that take scratch. On the CPU only a pair of sums does.
std::vector<op> taking_scratch(const context& ctx, const std::vector<op>& on_gpu) {
  return ctx.kind() == device_kind::cuda ? on_gpu : std::vector{op::sum_and_squares};
}

TEST_P(scratch, the_callers_may_be_dirty_and_at_any_address) {
  const dense_array items = generate(dtype::f64, count, distribution::wide);
  const guarded input(ctx(), items.bytes());
  const array_view view = input.view(dtype::f64, count);
  for (const op operation : taking_scratch(ctx(), {op::sum, op::var, op::argmax})) {
    const std::size_t bytes = bytes_for(ctx(), view, operation);
    ASSERT_GT(bytes, 0);
    for (std::size_t offset = 0; offset < 8; ++offset) {
      const guarded space(ctx(), bytes, offset);
      const context device = ctx(scratch_buffer{space.data(), bytes});
      EXPECT_TRUE(agrees(device, view, items.view(), {operation, operation}));
      EXPECT_FALSE(space.unchanged()) << "the caller's scratch went unused";
    }
  }
}

TEST_P(scratch, one_byte_short_is_an_error_with_nothing_written) {
  const guarded input(ctx(), generate(dtype::i32, count, distribution::gaussian).bytes());
  const array_view view = input.view(dtype::i32, count);
  for (const op operation : taking_scratch(ctx(), {op::sum, op::mean, op::argmin})) {
    const std::size_t bytes = bytes_for(ctx(), view, operation) - 1;
    for (std::size_t offset = 0; offset < 8; ++offset) {
      const guarded space(ctx(), bytes, offset);
      const guarded output(ctx(), 16);
      EXPECT_TRUE(refuses("scratch has " + std::to_string(bytes), [&] {
        reduce(ctx(scratch_buffer{space.data(), bytes}), view,
               output.view(result_dtype(operation, dtype::i32), result_size(operation)), operation);
      }));
      EXPECT_TRUE(output.unchanged());
      EXPECT_TRUE(space.unchanged());
    }
  }
}

TEST_P(scratch, stays_under_a_mebibyte_at_any_size) {
  const guarded one(ctx(), 8);
  for (const dtype type : all_dtypes) {
    for (const std::int64_t size : {std::int64_t{1} << 28, layout::max_size}) {
      for (const op operation : determined_ops()) {
        EXPECT_LT(bytes_for(ctx(), one.view(type, layout::strided({size}, {0})), operation),
                  1 << 20);
      }
    }
  }
}

TEST_P(scratch, must_be_real_and_apart_from_the_arrays) {
  const guarded space(ctx(), 4096);
  const guarded other(ctx(), 4);
  const context device = ctx(scratch_buffer{space.data(), 4096});
  EXPECT_TRUE(refuses("input overlaps the scratch", [&] {
    reduce(device, space.view<float>(1), other.view<float>(1), op::sum);
  }));
  EXPECT_TRUE(refuses("output overlaps the scratch", [&] {
    reduce(device, other.view<float>(1), space.view<float>(1), op::sum);
  }));
  EXPECT_TRUE(refuses("scratch", [] { ctx(scratch_buffer{nullptr, 64}); }));
}

TEST_P(scratch, one_context_serves_many_threads) {
  const guarded space(ctx(), 1 << 20);
  for (const context& shared : {ctx(), ctx(scratch_buffer{space.data(), 1 << 20})}) {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int seed = 0; seed < 4; ++seed) {
      threads.emplace_back([&shared, seed] {
        const dense_array items = generate(dtype::f32, count, distribution::wide, seed);
        EXPECT_TRUE(agrees(shared, items.view(), determined_ops()));
        EXPECT_TRUE(agrees(shared, items.view(), extremum_ops(),
                           {.options = {.strategy = strategy::two_pass_tree}}));
      });
    }
  }
}

}  // namespace
}  // namespace warpwright::testing

#include <algorithm>
#include <functional>
#include <limits>

#include "tests/support/drawing.hpp"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(sum_states);
WARPWRIGHT_DEVICE_SUITE(sum_state_kernels);

using words = std::array<std::int64_t, sum_state_words>;

/// With `start`, the items are added to that.
words state_of_items(const context& ctx, dtype type, std::span<const std::byte> items,
                     const std::optional<words>& start = std::nullopt) {
  const guarded input(ctx, items);
  const guarded state = start ? guarded(ctx, bytes_of(*start)) : guarded(ctx, sizeof(words));
  const array_view from = input.view(type, items.size() / size_of(type));
  const output_view to = state.view<std::int64_t>(sum_state_words);
  start ? accumulate(ctx, from, to) : sum_state(ctx, from, to);
  return state.value<words>();
}

scalar rounded(const context& ctx, const words& total, dtype type, op operation = op::sum) {
  const guarded state(ctx, bytes_of(total));
  const guarded output(ctx, size_of(type));
  (operation == op::sum ? round_sum : round_mean)(ctx, state.view<std::int64_t>(sum_state_words),
                                                  output.view(type, 1));
  EXPECT_TRUE(state.unchanged());
  return scalar::at(type, output.contents().data());
}

words merged(words a, const words& b) {
  std::ranges::transform(a, b, a.begin(), std::plus{});
  return a;
}

TEST_P(sum_states, any_split_gives_the_references_bits) {
  EXPECT_TRUE(rc::check([] {
    const dense_array items = generate(any_of(all_dtypes), between(0, any_of(std::array{5, 30000})),
                                       any_of(all_distributions), between(1, 999));
    const dtype type = items.type();
    words by_ranks{};
    words by_chunks{};
    for (std::span<const std::byte> left = items.bytes(); !left.empty();) {
      const auto part =
          left.first(between<std::size_t>(0, left.size() / size_of(type)) * size_of(type));
      by_ranks = merged(by_ranks, state_of_items(ctx(), type, part));
      by_chunks = state_of_items(ctx(), type, part, by_chunks);
      left = left.subspan(part.size());
    }
    RC_ASSERT(by_chunks == state_of_items(context::cpu(), type, items.bytes()));
    const dtype output = any_of(float_dtypes);
    for (const op operation : {op::sum, op::mean})
      RC_ASSERT(rounded(ctx(), by_ranks, output, operation) ==
                reference::reduce(items.view(), operation, output).front());
  }));
}

TEST_P(sum_states, non_finite_items_merge) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const auto total = [](double first, double second) {
    return rounded(ctx(),
                   merged(state_of_items(ctx(), dtype::f64, bytes_of(std::array{first})),
                          state_of_items(ctx(), dtype::f64, bytes_of(std::array{second}))),
                   dtype::f64);
  };
  EXPECT_EQ(total(infinity, infinity), scalar::of(infinity));
  EXPECT_EQ(total(1, -infinity), scalar::of(-infinity));
  EXPECT_EQ(total(infinity, -infinity), scalar::of(nan));
  EXPECT_EQ(total(1, -nan), scalar::of(nan));
}

TEST_P(sum_states, the_stored_layout_is_fixed) {
  words wanted{2};
  wanted[37] = -(std::int64_t{1} << 31);
  wanted[38] = 4;
  EXPECT_EQ(state_of_items(ctx(), dtype::f32, bytes_of(std::array{3.0F, 0.5F})), wanted);
}

TEST_P(sum_states, two_billion_ranks_do_not_overflow) {
  words total = state_of_items(ctx(), dtype::f64, bytes_of(std::array{0.5, 0x1p-33}));
  for (std::int64_t& word : total) word *= std::int64_t{1} << 31;
  EXPECT_EQ(rounded(ctx(), total, dtype::f64), scalar::of(0x1p30 + 0.25));
}

TEST_P(sum_states, words_that_are_no_state_give_nan) {
  for (const std::int64_t word : {INT64_MIN, INT64_MAX}) {
    words garbage{};
    garbage.back() = word;
    EXPECT_EQ(rounded(ctx(), garbage, dtype::f32),
              scalar::of(std::numeric_limits<float>::quiet_NaN()));
  }
}

TEST_P(sum_states, words_that_are_no_state_stay_so_when_items_are_added) {
  for (const std::int64_t word : {INT64_MIN, INT64_MAX}) {
    for (const int place : {0, 1, 4, 38, 72}) {
      words garbage{};
      garbage[place] = word;
      EXPECT_EQ(
          rounded(ctx(), state_of_items(ctx(), dtype::f32, bytes_of(std::array{1.F}), garbage),
                  dtype::f32),
          scalar::of(std::numeric_limits<float>::quiet_NaN()))
          << place;
    }
  }
}

TEST_P(sum_states, digits_are_zeros_once_an_item_is_not_finite) {
  std::vector<double> items(5000, 0.1);
  items[2500] = -std::numeric_limits<double>::infinity();
  const words wanted{5000, 0, 0, 1};
  EXPECT_EQ(state_of_items(ctx(), dtype::f64, bytes_of(items)), wanted);
  EXPECT_EQ(state_of_items(ctx(), dtype::f64, bytes_of(std::array{1.0}), wanted),
            (words{5001, 0, 0, 1}));
}

TEST_P(sum_states, a_bad_argument_is_named_and_nothing_is_written) {
  const guarded input(ctx(), 1024);
  const guarded output(ctx(), 1024);
  const auto state = output.view<std::int64_t>(sum_state_words);
  EXPECT_TRUE(refuses("state has 72 i64", [&] {
    sum_state(ctx(), input.view<int>(3), output.view<std::int64_t>(72));
  }));
  EXPECT_TRUE(refuses("state has 73 f64",
                      [&] { accumulate(ctx(), input.view<int>(3), output.view<double>(73)); }));
  EXPECT_TRUE(refuses("overlaps input", [&] { sum_state(ctx(), state, state); }));
  EXPECT_TRUE(refuses("must be a float", [&] { round_sum(ctx(), state, input.view<int>(1)); }));
  EXPECT_TRUE(refuses("overlaps state", [&] { round_mean(ctx(), state, output.view<float>(1)); }));
  scratch_bytes(ctx(), [&](const context& dry) { round_sum(dry, state, input.view<float>(1)); });
  EXPECT_TRUE(input.unchanged() && output.unchanged());
}

TEST_P(sum_states, too_little_scratch_names_the_call) {
  constexpr std::int64_t count = 1 << 20;
  const guarded input(ctx(), count * sizeof(float));
  const guarded output(ctx(), sizeof(words));
  const guarded space(ctx(), 1);
  const context cramped = ctx(scratch_buffer{space.data(), 1});
  const auto items = input.view<float>(count);
  const auto state = output.view<std::int64_t>(sum_state_words);
  EXPECT_TRUE(refuses("sum_state: scratch has 1", [&] { sum_state(cramped, items, state); }));
  EXPECT_TRUE(refuses("accumulate: scratch has 1", [&] { accumulate(cramped, items, state); }));
  EXPECT_TRUE(output.unchanged());
}

TEST_P(sum_state_kernels, one_block_and_many) {
  for (const dtype type : {dtype::i8, dtype::f16, dtype::f32, dtype::f64}) {
    for (const std::int64_t count : {7, 100000}) {
      const dense_array items = generate(type, count, distribution::wide);
      EXPECT_EQ(rounded(ctx(), state_of_items(ctx(), type, items.bytes(), words{}), dtype::f64),
                reference::reduce(items.view(), op::sum, dtype::f64).front());
    }
  }
}

}  // namespace
}  // namespace warpwright::testing

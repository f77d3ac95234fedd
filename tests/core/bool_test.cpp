// A bool is true for any byte but zero. Each operation must give what it gives for the same items
// as u8 zeros and ones, which other tests check against the reference.

#include <algorithm>

#include "tests/support/drawing.hpp"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(bools);
WARPWRIGHT_DEVICE_SUITE(bool_kernels);

using bytes = std::vector<std::byte>;

bytes as_ones(bytes items) {
  for (std::byte& item : items) item = std::min(item, std::byte{1});
  return items;
}

/// With no `cut`, the whole array. About one item in `rarity` is false, or true if it is negative.
void expect_as_for_ones(const context& ctx, std::int64_t count, const placed_cut* cut, int rarity) {
  bytes raw(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const bool rare = reference::random_bits(1, i) % std::abs(rarity) == 0;
    raw[i] =
        static_cast<std::byte>(rare == (rarity < 0) ? 1 + (reference::random_bits(2, i) % 255) : 0);
  }
  const layout shape = cut != nullptr ? cut->shape : layout(count);
  const guarded given(ctx, raw);
  const guarded ones(ctx, as_ones(raw));
  const auto outputs = [&](dtype type, const layout& results, const auto& call) {
    std::array<bytes, 2> both;
    for (const bool is_bool : {true, false}) {
      const guarded output(ctx, results.size() * size_of(type));
      call(is_bool ? given.view(dtype::boolean, shape) : ones.view(dtype::u8, shape),
           output.view(type, results));
      both[is_bool ? 0 : 1] = output.contents();
    }
    return both;
  };
  const auto same = [](const std::array<bytes, 2>& both) { return both[0] == both[1]; };

  for (const op operation : determined_ops(count)) {
    const std::int64_t results =
        (cut != nullptr ? cut->slices.slices() : 1) * result_size(operation);
    EXPECT_TRUE(same(outputs(result_dtype(operation, dtype::boolean), results,
                             [&](auto in, auto out) {
                               cut != nullptr ? segmented_reduce(ctx, in, cut->cut(), out,
                                                                 operation, {.fill = 1})
                                              : reduce(ctx, in, out, operation);
                             })))
        << name(operation);
  }
  for (const auto& [operation, type] : {std::pair{op::sum, dtype::i64},
                                        {op::sum, dtype::u8},
                                        {op::min, dtype::boolean},
                                        {op::max, dtype::boolean}}) {
    const scan_options options{.operation = operation};
    EXPECT_TRUE(same(outputs(type, shape,
                             [&](auto in, auto out) {
                               cut != nullptr ? segmented_scan(ctx, in, cut->cut(), out, options)
                                              : scan(ctx, in, out, options);
                             })))
        << "scan " << name(operation);
  }
  for (const bool descending : {false, true}) {
    const sort_options options{.descending = descending};
    EXPECT_TRUE(same(outputs(dtype::i32, shape, [&](auto in, auto out) {
      cut != nullptr ? segmented_argsort(ctx, in, cut->cut(), out, options)
                     : argsort(ctx, in, out, options);
    })));
    const auto sorted = outputs(dtype::boolean, shape, [&](auto in, auto out) {
      cut != nullptr ? segmented_sort(ctx, in, cut->cut(), out, options)
                     : sort(ctx, in, out, options);
    });
    EXPECT_TRUE(as_ones(sorted[0]) == sorted[1]);  // Keys keep their bytes.
  }
  EXPECT_TRUE(same(
      outputs(dtype::i64, sum_state_words, [&](auto in, auto out) { sum_state(ctx, in, out); })));
}

TEST_P(bools, a_mask_of_255s_counts_its_true_items) {
  const guarded mask(ctx(), bytes_of(std::array<std::uint8_t, 4>{255, 0, 255, 255}));
  EXPECT_EQ(sum<std::int64_t>(ctx(), mask.view<bool>(4)), 3);
  EXPECT_EQ(mean<double>(ctx(), mask.view<bool>(4)), 0.75);
  EXPECT_EQ(max<std::uint8_t>(ctx(), mask.view<bool>(4)), 1);
}

TEST_P(bools, the_identity_of_min_is_true_and_any_fill_is_a_bool) {
  const guarded mask(ctx(), bytes_of(std::array<std::uint8_t, 3>{9, 0, 9}));
  const guarded output(ctx(), 3);
  using three = std::array<std::uint8_t, 3>;
  scan(ctx(), mask.view<bool>(3), output.view<bool>(3), {.operation = op::min, .exclusive = true});
  EXPECT_EQ(output.value<three>(), (three{1, 1, 0}));
  const placed_cut cut = placed_cut::by_offsets(ctx(), {0, 0, 1, 3});
  segmented_reduce(ctx(), mask.view<bool>(3), cut.cut(), output.view<bool>(3), op::min);
  EXPECT_EQ(output.value<three>(), (three{1, 1, 0}));
  segmented_reduce(ctx(), mask.view<bool>(3), cut.cut(), output.view<bool>(3), op::max,
                   {.fill = -0.5});
  EXPECT_EQ(output.value<three>(), (three{1, 1, 1}));
}

TEST_P(bools, any_bytes_and_cuts_count_as_zeros_and_ones) {
  EXPECT_TRUE(rc::check([] {
    const int rarity = any_of(std::array{2, 1000, -1000});
    const placed_cut cut =
        between(0, 1) == 0
            ? placed_cut::by_offsets(ctx(), offsets_for(any_lengths(3000)))
            : placed_cut::along_axis(between(1, 20), between(1, 300), any_of(std::array{1, 3}));
    expect_as_for_ones(ctx(), cut.items(), between(0, 3) == 0 ? nullptr : &cut, rarity);
    RC_ASSERT(!HasFailure());
  }));
}

TEST_P(bool_kernels, long_arrays_and_segments) {
  const placed_cut cut = placed_cut::by_offsets(ctx(), offsets_for({3, 300, 0, 70000}));
  expect_as_for_ones(ctx(), cut.items(), nullptr, 2);
  expect_as_for_ones(ctx(), cut.items(), &cut, 1000);
}

}  // namespace
}  // namespace warpwright::testing

// What the sorts refuse, arrays with strides, and scratch.

#include <algorithm>
#include <numeric>

#include "tests/support/sorts.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(sort_arguments);
WARPWRIGHT_DEVICE_SUITE(strided_sort_kernels);

TEST_P(sort_arguments, a_bad_one_is_named_and_nothing_is_written) {
  const guarded input(ctx(), 4096);
  const guarded output(ctx(), 4096);
  const guarded more(ctx(), 4096);
  const auto keys = input.view<int>(10);
  const auto sorted = output.view<int>(10);
  const auto fails = [&](std::string_view words, const auto& call) {
    EXPECT_TRUE(refuses(words, call)) << words;
  };
  fails("it must be i32", [&] { sort(ctx(), keys, output.view<float>(10)); });
  fails("sorted has 9 items", [&] { sort(ctx(), keys, output.view<int>(9)); });
  fails("the bit range is [9, 8)",
        [&] { sort(ctx(), keys, sorted, {.begin_bit = 9, .end_bit = 8}); });
  fails("it must lie in [0, 32)", [&] { sort(ctx(), keys, sorted, {.end_bit = 33}); });
  fails("overlaps keys",
        [&] { sort(ctx(), typed_view<int>{sorted.data + 1, 10, GetParam()}, sorted); });
  fails("overlaps keys", [&] { argsort(ctx(), sorted, sorted); });
  fails("share an address",
        [&] { sort(ctx(), keys, output.view<int>(layout::strided({10}, {0}))); });
  fails("indices are i16", [&] { argsort(ctx(), keys, output.view<short>(10)); });
  fails("overlaps sorted_values",
        [&] { sort_pairs(ctx(), keys, more.view<int>(10), sorted, sorted); });
  fails("items of 8 bytes", [&] { sort_pairs(ctx(), keys, keys, sorted, more.view<double>(10)); });
  using large = std::array<char, 17>;
  fails("the limit is 16",
        [&] { sort_pairs(ctx(), keys, input.view<large>(10), sorted, more.view<large>(10)); });
  fails("count must be one integer",
        [&] { sort(ctx(), keys, sorted, {.count = more.view<float>(1)}); });
  fails("overlaps count", [&] { sort(ctx(), keys, sorted, {.count = output.view<int>(1)}); });
  fails("not to segments",
        [&] { segmented_sort(ctx(), keys, axis{0}, sorted, {.count = more.view<int>(1)}); });
  fails("axis is 1", [&] { segmented_sort(ctx(), keys, axis{1}, sorted); });
  fails("the keys' shape",
        [&] { segmented_sort(ctx(), input.view<int>({2, 5}), axis{1}, output.view<int>({5, 2})); });
  fails("one axis",
        [&] { segmented_sort(ctx(), input.view<int>({2, 5}), more.view<int>(3), sorted); });
  EXPECT_TRUE(output.unchanged() && more.unchanged());
}

TEST_P(sort_arguments, bad_offsets_are_reported_and_cause_no_stray_write) {
  constexpr int count = 30000;
  const guarded keys(ctx(), awkward_keys(dtype::i32, count).bytes());
  const guarded indices(ctx(), count * sizeof(int));
  struct bad_offsets {
    std::vector<int> offsets;
    int place;
  };
  const bad_offsets cases[] = {
      {{-1, count}, 0},         {{5, 4}, 1},
      {{count + 1}, 0},         {{0, -7, count}, 1},
      {{0, 1 << 30, count}, 1}, {{0, count, 0, count, 0, count, 0, 5000, 0, count}, 2}};
  for (const auto& [offsets, bad] : cases) {
    const guarded bounds(ctx(), bytes_of(offsets));
    const layout shape = std::ssize(offsets);
    EXPECT_TRUE(refuses("offsets[" + std::to_string(bad) + "]", [&] {
      segmented_argsort(ctx(), keys.view<int>(count), bounds.view<int>(shape),
                        indices.view<int>(count));
      ctx().synchronize();
    }));
    indices.contents();
  }
}

TEST_P(strided_sort_kernels, columns_and_reversed_arrays_sort_in_place) {
  struct colour {
    std::uint8_t red, green, blue;
  };
  const guarded keys(ctx(), bytes_of(std::array{5, 1, 3, 9, 4, 2}));
  const guarded values(ctx(),
                       bytes_of(std::array<colour, 6>{
                           {{0, 0, 1}, {1, 0, 2}, {2, 0, 3}, {3, 0, 4}, {4, 0, 5}, {5, 0, 6}}}));
  segmented_sort_pairs(ctx(), keys.view<int>({3, 2}), values.view<colour>({3, 2}), axis{0},
                       keys.view<int>({3, 2}), values.view<colour>({3, 2}));
  EXPECT_TRUE(std::ranges::equal(keys.contents(), bytes_of(std::array{3, 1, 4, 2, 5, 9})));
  EXPECT_TRUE(std::ranges::equal(
      values.contents(), bytes_of(std::array<colour, 6>{
                             {{2, 0, 3}, {1, 0, 2}, {4, 0, 5}, {5, 0, 6}, {0, 0, 1}, {3, 0, 4}}})));

  const typed_view<int> backwards{static_cast<int*>(keys.data()) + 5, layout::strided({6}, {-1}),
                                  GetParam()};
  const guarded four(ctx(), bytes_of(std::array<std::uint64_t, 1>{4}));
  sort(ctx(), backwards, backwards, {.count = four.view<std::uint64_t>(1)});
  EXPECT_TRUE(std::ranges::equal(keys.contents(), bytes_of(std::array{3, 1, 9, 5, 4, 2})));
}

// A GPU reads the first shapes as they lie. It copies the others in wide, narrow and short tiles,
// and in none.
TEST_P(strided_sort_kernels, any_axis_of_a_block_is_sorted) {
  for (const auto [outer, length, inner] : {std::array{2, 70, 45},
                                            {90, 5, 3},
                                            {2, 700, 3},
                                            {3, 2100, 2},
                                            {2, 70, 2001},
                                            {1, 3, 90001},
                                            {18000, 5, 3}}) {
    const int count = outer * length * inner;
    const dense_array keys = generate(dtype::i16, count, distribution::gaussian);
    const guarded input(ctx(), keys.bytes());
    const guarded output(ctx(), count * sizeof(std::int64_t));
    const layout shape({outer, length, inner});
    segmented_argsort(ctx(), input.view<std::int16_t>(shape), axis{1},
                      output.view<std::int64_t>(shape));
    std::vector<std::int64_t> wanted(count);
    std::vector<std::int16_t> sorted(count);
    for (int slice = 0; slice < outer * inner; ++slice) {
      const auto place = [&](std::int64_t i) {
        return (((slice / inner * length) + i) * inner) + (slice % inner);
      };
      std::vector<std::int64_t> order(length);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(
          order, {}, [&](std::int64_t i) { return keys.items<std::int16_t>()[place(i)]; });
      for (int i = 0; i < length; ++i) {
        wanted[place(i)] = order[i];
        sorted[place(i)] = keys.items<std::int16_t>()[place(order[i])];
      }
    }
    EXPECT_TRUE(std::ranges::equal(output.contents(), bytes_of(wanted))) << length;

    const guarded values(ctx(), keys.bytes());
    const guarded moved(ctx(), keys.bytes().size());
    const auto view = [&](const guarded& array) { return array.view<std::int16_t>(shape); };
    segmented_sort(ctx(), view(input), axis{1}, view(moved));
    segmented_sort_pairs(ctx(), view(input), view(values), axis{1}, view(input), view(values));
    for (const guarded* each : {&input, &values, &moved})
      EXPECT_TRUE(std::ranges::equal(each->contents(), bytes_of(sorted))) << length;
  }
}

TEST_P(sort_arguments, the_callers_scratch_may_be_dirty_and_unaligned_but_not_short) {
  const dense_array keys = awkward_keys(dtype::f32, 50000);
  const guarded input(ctx(), keys.bytes());
  const auto call = [&](const context& on) {
    sort(on, input.view<float>(50000), input.view<float>(50000));
  };
  const std::size_t bytes = scratch_bytes(ctx(), call);
  const guarded scratch(ctx(), bytes, 5);
  EXPECT_TRUE(
      refuses("scratch has", [&] { call(ctx(scratch_buffer{scratch.data(), bytes - 1})); }));
  EXPECT_TRUE(input.unchanged());
  EXPECT_TRUE(sorts_right(ctx(scratch_buffer{scratch.data(), bytes}), keys, {.in_place = true}));
  scratch.contents();
}

TEST_P(sort_arguments, scratch_is_one_copy_and_a_tenth) {
  constexpr std::int64_t count = 1 << 27;
  const buffer keys(ctx(), 8 * count);
  const buffer values(ctx(), 8 * count);
  std::vector<int> bounds((count / 4096) + 1);
  for (int i = 0; int& bound : bounds) bound = 4096 * i++;
  const guarded offsets(ctx(), bytes_of(bounds));
  const segments cuts[] = {axis{0}, offsets.view<int>(std::ssize(bounds))};
  for (const dtype type : {dtype::u8, dtype::f16, dtype::u32, dtype::u64}) {
    for (const segments& cut : cuts) {
      const output_view all = keys.view(type, count);
      const auto keeps_within = [&](std::size_t value_bytes, const auto& call) {
        // Ragged tiles' counts are the same for any key, so they outweigh a tenth of a narrow one.
        const auto item_bytes = static_cast<double>(size_of(type) + value_bytes);
        EXPECT_LE(scratch_bytes(ctx(), call),
                  count * (item_bytes + std::max(item_bytes / 10, cut.offsets ? 0.25 : 0)))
            << name(type) << " keys, values of " << value_bytes << ", " << cut.offsets.has_value();
      };
      keeps_within(0, [&](const context& dry) { segmented_sort(dry, all, cut, all); });
      for (const dtype value : {dtype::u8, dtype::u32}) {
        const output_view others = values.view(value, count);
        keeps_within(size_of(value), [&](const context& dry) {
          segmented_sort_pairs(dry, all, others, cut, all, others);
        });
      }
      keeps_within(8, [&](const context& dry) {
        segmented_argsort(dry, all, cut, values.view<std::int64_t>(count));
      });
    }
  }
}

}  // namespace
}  // namespace warpwright::testing

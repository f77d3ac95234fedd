#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>

#include "tests/support/drawing.hpp"
#include "tests/support/sorts.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(sorts);
WARPWRIGHT_DEVICE_SUITE(sort_kernels);

TEST_P(sorts, the_order_is_numpys) {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const std::vector<float> keys{-nan, 0.0F, infinity, -0.0F, nan, -1, 0.0F, -infinity};
  const guarded input(ctx(), bytes_of(keys));
  const guarded output(ctx(), bytes_of(keys));
  const auto gives = [&](const auto& wanted) {
    return std::ranges::equal(output.contents(), bytes_of(wanted));
  };
  argsort(ctx(), input.view<float>(8), output.view<int>(8));
  EXPECT_TRUE(gives(std::array{7, 5, 1, 3, 6, 2, 0, 4}));
  argsort(ctx(), input.view<float>(8), output.view<int>(8), {.descending = true});
  EXPECT_TRUE(gives(std::array{0, 4, 2, 1, 3, 6, 5, 7}));
  sort(ctx(), input.view<float>(8), output.view<float>(8));
  EXPECT_TRUE(gives(std::array{-infinity, -1.0F, -0.0F, 0.0F, 0.0F, infinity, nan, -nan}));
}

TEST_P(sorts, every_dtype_is_right_at_each_change_of_kernel) {
  for (const dtype type : all_dtypes) {
    for (const std::int64_t count :
         {0, 1, 8, 9, 65, 256, 257, 2048, 2049, 4096, 4097, 8192, 8193, 20000}) {
      const dense_array keys = awkward_keys(type, count);
      for (const sort_form form : all_sort_forms)
        ASSERT_TRUE(sorts_right(ctx(), keys, {form, {.descending = count % 2 == 1}}));
    }
  }
}

TEST_P(sorts, every_pattern_of_keys_is_right) {
  for (const dtype type : {dtype::u8, dtype::i16, dtype::f32, dtype::u64}) {
    for (const key_pattern pattern : reference::all_key_patterns) {
      const dense_array keys = generate_keys(type, 140000, pattern);
      EXPECT_TRUE(sorts_right(ctx(), keys, {.in_place = true})) << name(pattern);
      EXPECT_TRUE(sorts_right(ctx(), keys, {sort_form::pairs, {.descending = true}}))
          << name(pattern);
    }
  }
}

TEST_P(sorts, keys_that_differ_only_in_bits_far_apart_are_right) {
  for (const std::uint64_t varying :
       {0x8000'0100'0002'0003ULL, 0xFFF0'0000'0000'0001ULL, 0x0100'0000'00FF'FFFFULL}) {
    for (const std::int64_t count : {300, 5000, 400000}) {
      const dense_array keys(dtype::u64, count);
      std::mt19937_64 random(1);
      for (std::uint64_t& key : keys.items<std::uint64_t>()) key = random() & varying;
      EXPECT_TRUE(sorts_right(ctx(), keys, {.form = sort_form::pairs, .in_place = true}))
          << varying;
      EXPECT_TRUE(sorts_right(ctx(), keys, {sort_form::pairs, {.descending = true}})) << varying;
    }
  }
}

TEST_P(sorts, values_have_any_size_and_address) {
  for (const std::int64_t count : {100, 3000, 9000}) {
    for (int bytes = 1; bytes <= 16; ++bytes) {
      const dense_array keys = awkward_keys(bytes % 3 == 0 ? dtype::f64 : dtype::i16, count);
      for (const int misalignment : {0, 1})
        ASSERT_TRUE(sorts_right(ctx(), keys,
                                {sort_form::pairs, {}, bytes, misalignment == 0, misalignment}));
    }
  }
}

TEST_P(sorts, an_empty_bit_range_gives_a_copy) {
  for (const std::int64_t count : {10, 1 << 20}) {
    for (const int bit : {0, 13, 32})
      EXPECT_TRUE(sorts_right(ctx(), awkward_keys(dtype::u32, count),
                              {sort_form::keys, {.begin_bit = bit, .end_bit = bit}}));
  }
}

TEST_P(sorts, bare_keys_are_stable_outside_the_bit_range) {
  EXPECT_TRUE(
      sorts_right(ctx(), awkward_keys(dtype::u64, 1000000), {sort_form::keys, {.begin_bit = 32}}));
}

TEST_P(sorts, the_output_may_be_the_input_at_any_size) {
  for (const std::int64_t count : {1000, 2000000})
    EXPECT_TRUE(sorts_right(ctx(), awkward_keys(dtype::i32, count), {.in_place = true}));
}

TEST_P(sorts, narrow_keys_are_right_in_the_longest_tiles) {
  constexpr std::int64_t half = (1 << 21) + 77;
  for (const dtype type : {dtype::i8, dtype::bf16}) {
    if (on_gpu()) {
      EXPECT_TRUE(sorts_right(ctx(), awkward_keys(type, 2 * half), {.row_length = half}));
    } else {
      EXPECT_TRUE(sorts_right(ctx(), awkward_keys(type, 150000), {}));
    }
  }
}

/// Even keys, among which lie runs of equal tops of about the length of a GPU's buckets,
/// equal keys just too few and too many for a fine bucket, and one key whose top differs from all
/// others.
template <class Word>
dense_array keys_with_runs(std::int64_t count, int shared_bits = 0) {
  constexpr int low_bits = (8 * sizeof(Word)) - 16;
  dense_array keys(dtype_of<Word>, count);
  const std::span<Word> items = keys.items<Word>();
  std::mt19937_64 random(1);
  for (Word& key : items) key = static_cast<Word>(random()) >> shared_bits;
  auto next = items.begin();
  for (const int run : {3000, 5080, 5120, 5200, 8150, 8300, 20000}) {
    const Word top = *next >> low_bits << low_bits;
    for (int i = 0; i < run; ++i, ++next) *next = top | (*next & ((Word{1} << low_bits) - 1));
  }
  for (const int equal : {2, 4, 8, 9, 10, 19, 31, 32, 33, 500})
    next = std::fill_n(next, equal, *next);
  *next = ~Word{0};
  std::ranges::shuffle(items, random);
  return keys;
}

/// A GPU also sorts with so few buckets to a level that it needs two or three levels, and with
/// buckets so full that half of them overflow.
::testing::AssertionResult any_levels_sort_right(const context& ctx, const dense_array& keys,
                                                 const sort_case& each) {
  ::testing::AssertionResult result = sorts_right(ctx, keys, each);
  for (const int percent : {68, 180}) {
    if (!result || ctx.kind() == device_kind::cpu) break;
    tuning deep(gpus().front().name);
    deep.set("sort.fan_out", 8);
    deep.set("sort.bucket_percent", percent);
    result = sorts_right(context::cuda({.tuning = deep}), keys, each) << percent << "% full";
  }
  return result;
}

TEST_P(sorts, runs_of_equal_top_bits_are_right_at_any_length) {
  constexpr std::int64_t count = 300005;
  for (const dense_array& keys :
       {keys_with_runs<std::uint32_t>(count), keys_with_runs<std::uint64_t>(count),
        keys_with_runs<std::uint64_t>(count, 8)}) {
    for (const sort_case& each : {sort_case{},
                                  {sort_form::keys, {.descending = true}, 4, true, 1},
                                  {sort_form::pairs, {}, 4, true},
                                  {sort_form::indices, {.descending = true}, 8}})
      EXPECT_TRUE(any_levels_sort_right(ctx(), keys, each));
  }
  if (!on_gpu()) return;
  EXPECT_TRUE(sorts_right(ctx(), keys_with_runs<std::uint32_t>(1 << 21), {sort_form::pairs}));
}

TEST_P(sorts, a_long_array_is_right_for_floats_bit_ranges_and_wide_values) {
  constexpr std::int64_t count = 100000;
  for (const dtype type : {dtype::f32, dtype::f64}) {
    EXPECT_TRUE(any_levels_sort_right(ctx(), awkward_keys(type, count), {}));
    EXPECT_TRUE(any_levels_sort_right(ctx(), awkward_keys(type, count), {sort_form::pairs}));
    EXPECT_TRUE(any_levels_sort_right(ctx(), generate(type, count, distribution::gaussian),
                                      {sort_form::pairs, {.descending = true}, 16}));
  }
  for (const int begin : {3, 24, 31})
    EXPECT_TRUE(any_levels_sort_right(ctx(), keys_with_runs<std::uint64_t>(count),
                                      {sort_form::pairs, {.begin_bit = begin}, 6, true}));
  for (const int live : {0, 1, 3072, 50000})
    EXPECT_TRUE(
        any_levels_sort_right(ctx(), awkward_keys(dtype::i32, count),
                              {.form = sort_form::indices, .value_bytes = 8, .live = live}));
}

/// Keys that crowd at one end, repeat, or differ only in their last bits, in any mixture.
dense_array uneven_keys(dtype type, std::int64_t count) {
  dense_array keys = generate_keys(type, count, any_of(reference::all_key_patterns));
  const std::size_t bytes = size_of(type);
  std::mt19937_64 random(between(0, 999));
  for (int left = between(0, 3); left > 0; --left) {
    const std::uint64_t base = any_of(std::array<std::uint64_t, 3>{0, ~0ULL, random()});
    const auto spread = between<std::uint64_t>(1, any_of(std::array{1, 3, 300, 100'000}));
    const int shift = between(0, 1) * between(0, 40);
    const int step = any_of(std::array{1, 2, 7, 60});
    for (auto i = between<std::int64_t>(0, count / 2); i < count; i += step) {
      const std::uint64_t bits = base + (random() % spread << shift);
      std::memcpy(&keys.bytes()[i * bytes], &bits, bytes);
    }
  }
  return keys;
}

TEST_P(sorts, long_rows_of_uneven_keys_are_right) {
  EXPECT_TRUE(rc::check([&] {
    const dtype type = any_of(std::array{dtype::u32, dtype::f32, dtype::i64, dtype::f64});
    sort_case each{any_of(all_sort_forms),
                   {.descending = between(0, 1) == 1},
                   any_of(std::array{1, 2, 4, 8, 12, 16}),
                   between(0, 1) == 1};
    const auto length = between<std::int64_t>(8193, on_gpu() ? 200'000 : 12'000);
    const int rows = between(1, 2);
    if (rows > 1) each.row_length = length;
    require(any_levels_sort_right(ctx(), uneven_keys(type, rows * length), each));
  }));
}

TEST_P(sorts, a_live_count_sorts_the_first_items_only) {
  for (const std::int64_t capacity : {200, 5000, 70000}) {
    for (const std::int32_t live : {-3, 0, 1, 150, 4100, 66000, 1 << 30}) {
      EXPECT_TRUE(sorts_right(ctx(), awkward_keys(dtype::u8, capacity), {.live = live}));
      EXPECT_TRUE(sorts_right(ctx(), awkward_keys(dtype::f32, capacity),
                              {.form = sort_form::pairs, .in_place = live % 4 == 0, .live = live}));
    }
  }
}

TEST_P(sorts, segments_of_every_length_are_right_side_by_side) {
  std::vector<std::int64_t> lengths(300);
  std::iota(lengths.begin(), lengths.end(), 0);
  lengths.insert(lengths.end(), {0, 2047, 2048, 2049, 0, 0, 8192, 8193, 3, 70000, 1, 16384, 0});
  const std::int64_t count = std::reduce(lengths.begin(), lengths.end());
  for (const dtype type : {dtype::i8, dtype::f16, dtype::u32, dtype::f64}) {
    for (const sort_form form : all_sort_forms)
      EXPECT_TRUE(sorts_right(ctx(), awkward_keys(type, count),
                              {.form = form, .in_place = size_of(type) == 4, .lengths = lengths}));
  }
}

TEST_P(sorts, any_keys_segments_and_options_are_right) {
  EXPECT_TRUE(rc::check([] {
    const dtype type = any_of(all_dtypes);
    sort_case each{any_of(all_sort_forms),
                   {.descending = between(0, 1) == 1},
                   any_of(std::array{1, 2, 4, 4, 8, 12}),
                   between(0, 1) == 1,
                   between(0, 3)};
    if (between(0, 2) == 0) {
      const int end = between(0, static_cast<int>(8 * size_of(type)));
      each.options.end_bit = end;
      each.options.begin_bit = between(0, end);
    }
    auto count = between<std::int64_t>(1, any_of(std::array{20, 300, 9000, 30000}));
    if (const int cut = between(0, 2); cut == 1) {
      each.row_length = count;
      count *= between<std::int64_t>(1, 60000 / (count + 500));
    } else if (cut == 2) {
      const std::vector<std::int64_t>& lengths = each.lengths.emplace(any_lengths(20000));
      count = std::reduce(lengths.begin(), lengths.end());
    }
    const dense_array keys = between(0, 2) == 0
                                 ? generate_keys(type, count, any_of(reference::all_key_patterns))
                                 : awkward_keys(type, count, between(1, 99));
    // Clearing bytes makes passes that the sort may skip.
    const int cleared = between(0, 1) * between(0, 255);
    for (std::size_t i = 0; i < keys.bytes().size(); ++i) {
      if ((cleared >> (i % size_of(type)) & 1) != 0) keys.bytes()[i] = {};
    }
    require(sorts_right(ctx(), keys, each));
  }));
}

TEST_P(sort_kernels, each_form_on_every_length) {
  const std::vector<std::int64_t> lengths{3, 0, 20, 200, 300, 2100, 8300};
  for (const dtype type : {dtype::f32, dtype::i64}) {
    for (const sort_form form : all_sort_forms)
      EXPECT_TRUE(sorts_right(ctx(),
                              awkward_keys(type, std::reduce(lengths.begin(), lengths.end())),
                              {.form = form, .value_bytes = 8, .lengths = lengths}));
  }
  EXPECT_TRUE(sorts_right(ctx(), generate_keys(dtype::u16, 8300, key_pattern::equal),
                          {.form = sort_form::pairs, .value_bytes = 3}));
  EXPECT_TRUE(sorts_right(ctx(), awkward_keys(dtype::i8, 8300), {.misalignment = 3}));
  EXPECT_TRUE(sorts_right(ctx(), awkward_keys(dtype::f16, 6000),
                          {.form = sort_form::pairs, .row_length = 3000}));
}

TEST_P(sort_kernels, a_sample_sort) {
  for (const dense_array& keys :
       {keys_with_runs<std::uint32_t>(70000), keys_with_runs<std::uint64_t>(70000)}) {
    for (const sort_form form : {sort_form::keys, sort_form::indices})
      EXPECT_TRUE(any_levels_sort_right(ctx(), keys, {.form = form, .value_bytes = 8}));
  }
  EXPECT_TRUE(any_levels_sort_right(ctx(), generate_keys(dtype::f32, 90'000, key_pattern::zipf),
                                    {.form = sort_form::pairs, .value_bytes = 6}));
}

TEST_P(sort_kernels, more_tiles_than_the_scratch_has_records_for) {
  constexpr std::int64_t length = 8193;
  const std::int64_t rows = on_gpu() ? 1100 : 4;
  const dense_array keys = awkward_keys(dtype::u8, rows * length);
  for (const sort_form form : {sort_form::keys, sort_form::pairs})
    EXPECT_TRUE(sorts_right(ctx(), keys, {.form = form, .value_bytes = 1, .row_length = length}));
}

/// Awkward keys in the order of their values, but for `strays` of them.
dense_array nearly_sorted_keys(dtype type, std::int64_t count, bool falls, std::int64_t strays) {
  const dense_array drawn = awkward_keys(type, count);
  dense_array keys(type, count);
  sort(context::cpu(), drawn.view(), keys.view(), {.descending = falls});
  const std::size_t bytes = size_of(type);
  auto* const first = static_cast<std::byte*>(keys.view().data);
  std::mt19937_64 random(count);
  for (std::int64_t i = 0; i < strays; ++i) {
    std::byte* const one = first + (random() % count * bytes);
    std::memmove(one, first + (random() % count * bytes), bytes);
  }
  return keys;
}

TEST_P(sorts, keys_that_nearly_rise_or_fall_are_right) {
  for (const dtype type :
       {dtype::boolean, dtype::i8, dtype::f16, dtype::f32, dtype::i64, dtype::f64}) {
    for (const std::int64_t count : {8, 34, 546, 20000}) {
      for (const std::int64_t strays : {std::int64_t{0}, std::int64_t{1}, count / 40, count / 12}) {
        for (const int choice : {0, 1, 2, 3}) {
          const dense_array keys = nearly_sorted_keys(type, count, choice % 2 == 1, strays);
          const sort_options options{.descending = choice >= 2};
          const bool in_place = (choice + strays) % 2 == 0;
          for (const sort_case& each : {sort_case{sort_form::keys, options, 4, in_place},
                                        {sort_form::pairs, options, 3 + choice, in_place},
                                        {sort_form::indices, options, in_place ? 4 : 8}})
            ASSERT_TRUE(sorts_right(ctx(), keys, each)) << strays << " strays, choice " << choice;
        }
      }
    }
  }
}

}  // namespace
}  // namespace warpwright::testing

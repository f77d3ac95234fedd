// Sorts on the CPU's own routes: its threads, instruction sets, counting and networks.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>

#include "tests/support/drawing.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/sorts.hpp"

namespace warpwright::testing {
namespace {

TEST(cpu, a_few_threads_share_bare_keys_of_any_pattern) {
  for (const int threads : {2, 3, 4}) {
    for (const reference::key_pattern pattern : reference::all_key_patterns) {
      for (const dtype type : {dtype::u32, dtype::i32, dtype::f32}) {
        EXPECT_TRUE(
            sorts_right(context::cpu({.threads = threads}), generate_keys(type, 140001, pattern),
                        {.options = {.descending = threads == 3}, .in_place = threads == 4}))
            << name(pattern);
      }
    }
  }
}

TEST(cpu, every_instruction_set_sorts_short_segments) {
  std::vector<std::int64_t> lengths(70);
  std::iota(lengths.begin(), lengths.end(), 0);
  lengths.insert(lengths.end(), {127, 129, 200, 513, 1023, 1024, 1025});
  const std::int64_t count = std::reduce(lengths.begin(), lengths.end());
  for_each_instruction_set([&] {
    for (const dtype type : all_dtypes) {
      for (const sort_form form : all_sort_forms) {
        for (const dense_array& keys :
             {awkward_keys(type, count), generate_keys(type, count, reference::key_pattern::zipf)})
          EXPECT_TRUE(sorts_right(context::cpu(), keys, {.form = form, .lengths = lengths}));
      }
    }
  });
}

TEST(cpu, threads_change_no_bit_of_a_sort) {
  const std::vector<std::int64_t> lengths{5, 200000, 0, 70, 3000, 90000};
  for (const int threads : {1, 2, 3, 7}) {
    for (const sort_form form : all_sort_forms) {
      EXPECT_TRUE(sorts_right(context::cpu({.threads = threads}),
                              awkward_keys(dtype::f32, std::reduce(lengths.begin(), lengths.end())),
                              {.form = form, .lengths = lengths}));
    }
  }
}

/// Keys that are drawn from `values` awkward ones. The choice widens along the array, so that
/// threads meet different keys.
dense_array repeating_keys(dtype type, std::int64_t count, std::int64_t values) {
  const dense_array drawn = awkward_keys(type, values);
  dense_array keys(type, count);
  const std::size_t bytes = size_of(type);
  std::mt19937_64 random(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::size_t choice = random() % std::min(values, 2 + (2 * values * i / count));
    std::memcpy(static_cast<std::byte*>(keys.view().data) + (i * bytes),
                static_cast<const std::byte*>(drawn.view().data) + (choice * bytes), bytes);
  }
  return keys;
}

TEST(cpu, keys_with_few_distinct_values_are_right) {
  const context ctx = context::cpu({.threads = 3});
  for (const dtype type : {dtype::boolean, dtype::i8, dtype::f16, dtype::f32, dtype::i64}) {
    const int begin_bit = type == dtype::boolean ? 0 : 2;
    for (const std::int64_t count : {256, 5003, 100003}) {
      for (const std::int64_t values : {2, 15, 250, 500}) {
        const dense_array keys = repeating_keys(type, count, values);
        const bool odd = values % 2 == 1;
        for (const sort_case& each : {sort_case{sort_form::keys, {.descending = odd}, 4, !odd},
                                      {sort_form::keys, {false, begin_bit, 7}, 4, odd},
                                      {sort_form::pairs, {.descending = !odd}, odd ? 3 : 8, true},
                                      {sort_form::pairs, {}, 4},
                                      {sort_form::indices, {.descending = odd}, odd ? 4 : 8}})
          ASSERT_TRUE(sorts_right(ctx, keys, each)) << values << " values";
      }
    }
  }
}

TEST(cpu, counting_is_right_on_each_side_of_its_limit_of_distinct_keys) {
  for (const int values : {255, 256, 257}) {
    std::mt19937_64 random(1);
    std::vector<std::uint64_t> choices(values);
    std::ranges::generate(choices, std::ref(random));
    const dense_array keys(dtype::u64, 70001);
    for (std::uint64_t& key : keys.items<std::uint64_t>()) key = choices[random() % values];
    for (const int threads : {1, 2}) {
      for (const sort_form form : all_sort_forms)
        EXPECT_TRUE(sorts_right(context::cpu({.threads = threads}), keys, {form})) << values;
    }
  }
}

TEST(cpu, an_argsort_of_keys_with_few_varying_bits_is_right) {
  const context ctx = context::cpu({.threads = 3});
  for (const dtype type : {dtype::i64, dtype::f64}) {
    for (const std::int64_t count : {65, 1001, 100003}) {
      for (const int bits : {1, 8, 9, 16, 17}) {
        for (const int shift : {0, 47}) {
          // The keys lie on both sides of zero, and only the later half have the lowest bit.
          const dense_array keys(type, count);
          const auto items = keys.items<std::uint64_t>();
          std::mt19937_64 random(bits);
          for (std::int64_t i = 0; i < count; ++i) {
            const std::uint64_t drawn = (random() % (1U << bits)) & (2 * i < count ? ~1U : ~0U);
            items[i] = (drawn - (type == dtype::i64 ? 1U << (bits - 1) : 0)) << shift;
          }
          ASSERT_TRUE(sorts_right(
              ctx, keys, {sort_form::indices, {.descending = shift > 0}, bits % 2 == 0 ? 4 : 8}))
              << bits << " bits from " << shift;
        }
      }
    }
  }
}

TEST(cpu, every_instruction_set_sorts_batches_of_very_short_segments) {
  std::mt19937_64 random(1);
  std::vector<std::int64_t> lengths(900);
  for (std::size_t i = 0; i < lengths.size(); ++i)
    lengths[i] = static_cast<std::int64_t>(random() % (2 + (i / 40)));
  const std::int64_t count = std::reduce(lengths.begin(), lengths.end());
  const context ctx = context::cpu();
  for_each_instruction_set([&] {
    for (const dtype type : all_dtypes) {
      for (const sort_form form : all_sort_forms) {
        EXPECT_TRUE(sorts_right(ctx, awkward_keys(type, count),
                                {.form = form, .value_bytes = 8, .lengths = lengths}));
        for (const std::int64_t length : {1, 3, 16}) {
          EXPECT_TRUE(sorts_right(ctx, awkward_keys(type, 200 * length),
                                  {.form = form,
                                   .options = {.descending = true},
                                   .in_place = form != sort_form::indices,
                                   .row_length = length}));
        }
      }
    }
  });
}

TEST(cpu, every_instruction_set_sorts_bare_rows_side_by_side) {
  const context ctx = context::cpu();
  for_each_instruction_set([&] {
    for (const dtype type : all_dtypes) {
      for (const std::int64_t length : {2, 17, 33, 100, 512, 513}) {
        EXPECT_TRUE(sorts_right(ctx, awkward_keys(type, 35 * length),
                                {.options = {.descending = length % 2 == 1},
                                 .in_place = length > 20,
                                 .row_length = length}));
      }
    }
  });
}

TEST(cpu, a_network_on_top_bits_and_indices_is_right_where_the_top_bits_agree) {
  for (const std::int64_t count : {65, 128, 129, 1024, 1025}) {
    for (const std::uint64_t varying :
         {0x1FFULL, 0x8000'0040'0001'0007ULL, 0xC000'0000'0000'FFFFULL}) {
      const dense_array keys(dtype::i64, count);
      std::mt19937_64 random(count);
      for (std::uint64_t& key : keys.items<std::uint64_t>()) key = random() & varying;
      for (const sort_case& each : {sort_case{sort_form::pairs, {}, 5, true},
                                    {sort_form::pairs, {.descending = true}, 8},
                                    {sort_form::indices, {}, 8}})
        EXPECT_TRUE(sorts_right(context::cpu(), keys, each)) << varying;
    }
  }
}

}  // namespace
}  // namespace warpwright::testing

// What varies between CPUs and between the programs that call the library.

#include <atomic>
#include <cfenv>
#include <cmath>
#include <numeric>

#include <warpwright/detail/core/host_fold.hpp>

#include "reference/selection.hpp"
#include "tests/support/float_environment.hpp"
#include "tests/support/golden.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

TEST(cpu, every_instruction_set_gives_the_same_bits) {
  const dense_array doubles = generate(dtype::f64, 30001, distribution::gaussian);
  const dense_array scanned = scan_copy(context::cpu(), doubles, nullptr);
  for_each_instruction_set([&] {
    EXPECT_TRUE(same_bytes(scan_copy(context::cpu(), doubles, nullptr), scanned));
    for (const dtype type : all_dtypes) {
      EXPECT_TRUE(slices_agree(context::cpu(), generate(type, 700, distribution::wide),
                               placed_cut::along_axis(7, 100, 1), {op::sum}));
      for (const distribution kind : all_distributions) {
        EXPECT_TRUE(agrees(context::cpu(), generate(type, 5003, kind).view(), determined_ops()));
      }
    }
  });
}

/// Items of either sign, with exponents from `low` to `high`. One in each `period` is zero, and as
/// many are huge, infinite and NaN.
dense_array scattered(dtype type, std::int64_t count, int low, int high, int seed,
                      std::int64_t period = 1000) {
  constexpr std::array<double, 5> strays{0, 0x1p130, 0x1p700, HUGE_VAL, NAN};
  std::vector<double> values(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::uint64_t bits = reference::random_bits(seed, i);
    const auto significand = static_cast<double>(static_cast<std::int64_t>(bits));
    const auto exponent = static_cast<int>(reference::random_bits(seed + 1, i) % (high - low + 1));
    values[i] = bits % period < strays.size() ? strays[bits % period]
                                              : std::ldexp(significand, low + exponent - 63);
  }
  return floats(type, values);
}

/// Checks the dot products of the rows of two matrices, or with `along` 0 of their columns.
void check_dots(const dense_array& a, const dense_array& b, std::int64_t rows, int along = 1) {
  const dtype type = a.type();
  const std::int64_t columns = a.count() / rows;
  std::vector slices(along == 0 ? columns : rows, reference::selected_slice(type, false));
  for (std::int64_t i = 0; i < rows * columns; ++i)
    slices[along == 0 ? i % columns : i / columns].add(a.at(i), b.at(i), true);
  std::vector<reference::scalar> wanted;
  wanted.reserve(slices.size());
  for (const auto& slice : slices) wanted.push_back(slice.reduce(op::sum, type, 0)[0]);
  const guarded first(context::cpu(), a.bytes());
  const guarded second(context::cpu(), b.bytes());
  for_each_instruction_set([&] {
    const dense_array got(type, std::ssize(slices));
    dot(context::cpu(), first.view(type, {rows, columns}), second.view(type, {rows, columns}),
        axis{along}, got.view());
    for (std::int64_t i = 0; i < std::ssize(slices); ++i)
      ASSERT_EQ(got.at(i).bits, wanted[i].bits) << rows << " x " << columns << ", " << i;
  });
}

/// Exponents of f64 items whose squares and products underflow or overflow.
constexpr std::pair<int, int> extreme_exponents[] = {
    {-1074, 0}, {-1074, -1040}, {-870, -850}, {-545, -505}, {-490, -470},
    {440, 485}, {500, 515},     {-700, 1023}, {1000, 1023}, {-1074, 1023}};

TEST(cpu, dot_products_that_underflow_or_overflow_are_correctly_rounded_and_keep_their_signs) {
  constexpr std::int64_t rows = 1500;
  for (const auto& [low, high] : extreme_exponents) {
    SCOPED_TRACE(low);
    for (const std::int64_t length : {1, 2, 5, 40}) {
      check_dots(scattered(dtype::f64, rows * length, low, high, 1),
                 scattered(dtype::f64, rows * length, low, high, 3), rows);
    }
  }
}

TEST(cpu, squares_that_underflow_or_overflow_are_correctly_rounded) {
  const auto check = [](const dense_array& items, const placed_cut& cut) {
    EXPECT_TRUE(slices_agree(context::cpu({.threads = 3}), items, cut,
                             {op::sum_of_squares, op::norm, op::var, op::std}));
  };
  constexpr std::int64_t count = 1200;
  for (const auto& [low, high] : extreme_exponents) {
    SCOPED_TRACE(low);
    const dense_array items = scattered(dtype::f64, count, low, high, 5, 3000);
    for_each_instruction_set([&] {
      for (const std::int64_t length : {2, 40})
        check(items, placed_cut::along_axis(count / length, length, 1));
      check(items, placed_cut::along_axis(1, 4, count / 4));
    });
    check(scattered(dtype::f64, 100000, low, high, 7, INT64_MAX),
          placed_cut::along_axis(1, 100000, 1));
  }

  // Each row has a scale of its own. Some are constant, and some differ only in their last bits.
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i) {
    const int row = i / 4;
    const auto noise = static_cast<double>(reference::random_bits(11, i) % 1024);
    values[i] = std::ldexp(1 + (noise * std::array{0.0, 0x1p-52, 0x1p-10}[row % 3]),
                           (row * 701 % 2096) - 1074);
  }
  for_each_instruction_set(
      [&] { check(floats(dtype::f64, values), placed_cut::along_axis(count / 4, 4, 1)); });
}

/// Rows in which each of the first items has its opposite in the second half, or with `sign` 1 its
/// equal. The middle item of an odd length is left over. Neighbours in a row lie `inner` apart.
dense_array paired(dtype type, std::int64_t outer, std::int64_t length, std::int64_t inner,
                   std::pair<int, int> exponents, double sign = -1) {
  const std::int64_t count = outer * length * inner;
  std::vector<double> values = values_of(
      scattered(type, count, exponents.first, exponents.second, sign < 0 ? 13 : 17, 100 * length));
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t index = i / inner % length;
    if (2 * index >= length) values[i] = sign * values[i - ((length + 1) / 2 * inner)];
  }
  return floats(type, values);
}

TEST(cpu, slices_that_cancel_are_correctly_rounded) {
  const std::pair<dtype, std::pair<int, int>> kinds[] = {
      {dtype::f16, {-24, 14}},   {dtype::bf16, {-133, 127}},  {dtype::f32, {-149, 127}},
      {dtype::f64, {-200, 200}}, {dtype::f64, {-1074, -700}}, {dtype::f64, {-1074, 1023}}};
  const std::array<std::int64_t, 3> shapes[] = {{300, 6, 1},  {270, 9, 1},  {43, 39, 1},
                                                {19, 201, 1}, {2, 8301, 1}, {1, 531, 11},
                                                {1, 21, 270}};
  for (const auto& [type, exponents] : kinds) {
    SCOPED_TRACE(exponents.first);
    for (const auto& [outer, length, inner] : shapes) {
      const dense_array items = paired(type, outer, length, inner, exponents);
      const placed_cut cut = placed_cut::along_axis(outer, length, inner);
      for_each_instruction_set(
          [&] { EXPECT_TRUE(slices_agree(context::cpu(), items, cut, {op::sum, op::mean})); });
      check_dots(items, paired(type, outer, length, inner, {-9, 0}, 1), inner > 1 ? length : outer,
                 inner > 1 ? 0 : 1);
    }

    const context threads = context::cpu({.threads = 3});
    for (const std::int64_t inner : {1, 9}) {
      const std::int64_t length = (200000 / inner) | 1;
      EXPECT_TRUE(slices_agree(threads, paired(type, 1, length, inner, exponents),
                               placed_cut::along_axis(1, length, inner), {op::sum, op::mean}));
    }

    // Each segment is a whole number of rows that cancel.
    std::vector<std::int64_t> lengths(400);
    for (std::int64_t i = 0; i < std::ssize(lengths); ++i)
      lengths[i] =
          6 * static_cast<std::int64_t>(reference::random_bits(19, i) % (i % 29 == 0 ? 99 : 5));
    const placed_cut cut = placed_cut::by_offsets(threads, offsets_for(lengths));
    const dense_array items = paired(type, cut.items() / 6, 6, 1, exponents);
    EXPECT_TRUE(slices_agree(threads, items, cut, {op::sum, op::mean}));
  }
}

TEST(cpu, short_slices_beside_a_tie_are_correctly_rounded) {
  for (const dtype type : {dtype::f32, dtype::bf16}) {
    const dense_array items = scattered(type, 1200, -100, 0, 5);
    for_each_instruction_set([&] {
      for (const placed_cut& cut :
           {placed_cut::along_axis(400, 3, 1), placed_cut::along_axis(1, 4, 300)}) {
        EXPECT_TRUE(slices_agree(context::cpu(), items, cut,
                                 {op::sum, op::mean, op::sum_of_squares, op::var}));
      }
    });
  }
}

TEST(cpu, every_instruction_set_filters_rows_and_columns_of_any_length) {
  const auto check = [](const dense_array& items, std::int64_t rows, std::int64_t columns,
                        int along, int tests) {
    const dtype type = items.type();
    const bool masks = (tests & 1) != 0;
    std::vector<std::uint8_t> mask(rows * columns);
    std::vector slices(along == 0 ? columns : rows, reference::selected_slice(type, tests > 1));
    for (std::int64_t i = 0; i < rows * columns; ++i) {
      mask[i] = reference::random_bits(9, i) % 3;
      slices[along == 0 ? i % columns : i / columns].add(items.at(i), {}, !masks || mask[i] != 0);
    }
    segmented_options options{.skip_nan = tests > 1};
    if (masks) options.where = host_array(mask.data(), {rows, columns});
    const guarded input(context::cpu(), items.bytes());
    for (const op operation : {op::mean, op::var}) {
      std::vector<reference::scalar> wanted;
      wanted.reserve(slices.size());
      for (const auto& slice : slices) wanted.push_back(slice.reduce(operation, type, 0)[0]);
      for_each_instruction_set([&] {
        const dense_array got(type, std::ssize(slices));
        segmented_reduce(context::cpu(), input.view(type, {rows, columns}), axis{along}, got.view(),
                         operation, options);
        for (std::int64_t i = 0; i < std::ssize(slices); ++i)
          ASSERT_EQ(got.at(i).bits, wanted[i].bits) << columns << ", " << along << ", " << tests;
      });
    }
  };
  for (const dtype type : {dtype::f16, dtype::bf16, dtype::f32, dtype::f64}) {
    for (const auto& [rows, columns] :
         {std::pair{300, 13}, {70, 97}, {3, 4201}, {530, 67}, {2, 17001}}) {
      for (int tests = 1; tests <= 3; ++tests) {
        for (const int along : {0, 1}) {
          // Long slices have few strays, or else all their results would be NaN.
          const std::int64_t period = 20 * std::int64_t{along == 0 ? rows : columns};
          check(scattered(type, std::int64_t{rows} * columns, -5, 5, 7, period), rows, columns,
                along, tests);
        }
      }
    }
  }
  check(paired(dtype::f64, 40, 70, 1, {-200, 200}), 40, 70, 1, 2);
  check(paired(dtype::f64, 1, 70, 40, {-200, 200}), 70, 40, 0, 2);
}

TEST(cpu, every_instruction_set_gives_the_golden_hashes) {
  for_each_instruction_set([] { EXPECT_TRUE(has_golden_hashes(context::cpu({.threads = 3}))); });
}

TEST(cpu, the_number_of_threads_changes_no_bit) {
  const dense_array items = generate(dtype::f32, 1000003, distribution::gaussian);
  for (const op operation : all_ops) {
    const auto alone = reduce_resident(context::cpu({.threads = 1}), items.view(), operation);
    for (const int threads : {2, 3, 7}) {
      EXPECT_EQ(reduce_resident(context::cpu({.threads = threads}), items.view(), operation),
                alone);
    }
  }
}

TEST(cpu, each_chunk_takes_one_turn_in_order_however_many_threads_come) {
  for (const int present : {1, 2, 5, 9}) {
    const context ctx = context::cpu({.threads = present});
    for (int round = 0; round < 300; ++round) {
      const int threads = 1 + (round % 9);
      std::vector<std::int64_t> wanted(round % 23);
      std::iota(wanted.begin(), wanted.end(), 0);
      std::vector<std::int64_t> turns;
      std::vector<std::atomic<int>> busy(threads);
      detail::for_each_chunk_in_order(
          ctx, threads, std::ssize(wanted),
          [&](std::int64_t chunk, int thread, const detail::in_turn& turn) {
            EXPECT_EQ(busy.at(thread)++, 0);
            turn([&] { turns.push_back(chunk); });
            --busy.at(thread);
          });
      ASSERT_EQ(turns, wanted) << present << " of " << threads << " threads";
    }
  }
}

TEST(cpu, the_callers_float_environment_changes_no_bit_and_is_kept) {
  for (const double scale : {1.0, 0x1p-135, 0x1p-1060}) {
    const dense_array normal = generate(dtype::f64, 100000, distribution::gaussian);
    std::vector<double> values;
    for (const double value : normal.items<double>()) values.push_back(value * scale);
    const dense_array items = floats(scale < 0x1p-200 ? dtype::f64 : dtype::f32, values);
    for (const op operation : all_ops) {
      const auto usual = reduce_resident(context::cpu(), items.view(), operation);
      const unusual_float_environment unusual;
      EXPECT_EQ(reduce_resident(context::cpu(), items.view(), operation), usual) << name(operation);
      EXPECT_EQ(std::fegetround(), FE_UPWARD);
    }
  }
}

TEST(cpu, a_call_neither_raises_nor_clears_the_callers_float_exceptions) {
  const std::array<float, 2> huge{3e38F, 3e38F};
  float square = 0;
  std::feclearexcept(FE_ALL_EXCEPT);
  std::feraiseexcept(FE_DIVBYZERO);
  gemm(context::cpu(), host_array(huge.data(), {1, 2}), host_array(huge.data(), {2, 1}),
       host_array(&square, {1, 1}));
  EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), FE_DIVBYZERO);
  EXPECT_GT(square, huge[0]);
  std::feclearexcept(FE_ALL_EXCEPT);
}

TEST(cpu, a_reducers_exception_reaches_the_caller) {
  struct no_negatives {
    int identity() const { return 0; }
    int lift(int item) const { return item < 0 ? throw std::domain_error("negative") : item; }
    int combine(int a, int b) const { return a | b; }
    int finish(int all) const { return all; }
  };
  std::vector<int> items(200000, 1);
  items[150000] = -1;
  int result = 7;
  EXPECT_TRUE(refuses<std::domain_error>("negative", [&] {
    reduce(context::cpu({.threads = 2}), host_array(items), host_array(&result, 1), no_negatives{});
  }));
  EXPECT_EQ(result, 7);
  EXPECT_TRUE(refuses<std::domain_error>("negative", [&] {
    scan(context::cpu({.threads = 3}), host_array(items), host_array(items), no_negatives{});
  }));
}

}  // namespace
}  // namespace warpwright::testing

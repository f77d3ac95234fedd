// Dot products, `where`, `skip_nan`, `take` and states in groups: known answers and bad arguments.
// `axes_test.cpp` checks them all against the reference.

#include <cmath>
#include <deque>

#include "reference/selection.hpp"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

using list = std::vector<double>;
using std::int64_t;

class selections : public device_test {
 protected:
  template <class T>
  typed_view<T> put(const std::vector<T>& items, std::optional<layout> shape = std::nullopt) {
    return arrays_.emplace_back(ctx(), bytes_of(items))
        .template view<T>(shape.value_or(std::ssize(items)));
  }

  /// What `write(output)` puts in so many f64.
  template <class Write>
  static list written(int64_t count, Write write) {
    const guarded output(ctx(), count * sizeof(double));
    write(output.view<double>(count));
    return values_of(read_back(output, dtype::f64));
  }

 private:
  std::deque<guarded> arrays_;
};
WARPWRIGHT_ON_EACH_DEVICE(selections);

using selection_kernels = selections;
WARPWRIGHT_ON_EACH_DEVICE(selection_kernels);

TEST_P(selections, dot_and_norm_neither_overflow_nor_underflow_on_the_way) {
  EXPECT_EQ(dot<double>(ctx(), put(list{1e300, 3, -1e300}), put(list{1e300, 5, 1e300})), 15);
  EXPECT_EQ(dot<double>(ctx(), put(list(4, 0x1p-538)), put(list(4, 0x1p-538))), 0x1p-1074);
  EXPECT_EQ(norm<double>(ctx(), put(list{0x3p1000, 0x4p1000})), 0x5p1000);
  EXPECT_EQ(norm<double>(ctx(), put(list{0x3p-1074, 0x4p-1074})), 0x5p-1074);
  EXPECT_EQ(standard_deviation<double>(ctx(), put(list{-1e308, 1e308})), 1e308);
  EXPECT_TRUE(std::isnan(dot<double>(ctx(), put(list{HUGE_VAL, 1}), put(list{0, 1}))));
  EXPECT_EQ(dot<double>(ctx(), put(list{HUGE_VAL, 1e300}), put(list{-1, 1e300})), -HUGE_VAL);
}

TEST_P(selections, a_csr_matrix_times_a_vector_is_one_call) {
  const auto multiply = [&](const output_view& output) {
    dot(ctx(), put(list{1, 2, 3}), put(list{10, 100, 1000}), put<int>({0, 2, 2, 3}), output,
        {.take = put<int>({2, 0, 1})});
  };
  EXPECT_EQ(written(3, multiply), (list{1020, 0, 300}));
}

TEST_P(selections, items_that_are_left_out_count_only_in_indices) {
  const auto items = put(list{NAN, 9, 1, 3, NAN, NAN, NAN, 7}, layout{2, 4});
  const segmented_options options{
      .fill = -5, .where = put<std::uint8_t>({1, 0, 255, 1}), .skip_nan = true};
  const auto reduced = [&](op operation, const segmented_options& how) {
    return written(2, [&](const output_view& output) {
      segmented_reduce(ctx(), items, axis{1}, output, operation, how);
    });
  };
  EXPECT_EQ(reduced(op::mean, options), (list{2, 7}));
  EXPECT_EQ(reduced(op::var, options), (list{1, 0}));
  EXPECT_EQ(
      reduced(op::max, {.fill = -5, .where = put<std::uint8_t>({1, 1, 1, 0}), .skip_nan = true}),
      (list{9, -5}));
  int64_t index = 0;
  reduce_to_host(ctx(), items, host_array(&index, 1), op::argmin, {.skip_nan = true});
  EXPECT_EQ(index, 2);
}

TEST_P(selections, a_bad_index_is_an_error_that_names_its_place) {
  const context device = ctx();
  const guarded output(device, 2 * sizeof(double));
  for (const int64_t bad : {int64_t{-1}, int64_t{3}, int64_t{1} << 40}) {
    EXPECT_TRUE(refuses("take[2] is ", [&] {
      segmented_reduce(device, put(list{1, 2, 3}), put<int>({0, 1, 4}), output.view<double>(2),
                       op::sum, {.take = put<int64_t>({0, 1, bad, bad})});
      device.synchronize();
    }));
    EXPECT_TRUE(refuses("take[2] is ", [&] {
      dot(device, put(list{1, 2, 3, 4}), put(list{1, 2, 3}), put<int>({0, 1, 4}),
          output.view<double>(2), {.take = put<int64_t>({0, 1, bad, bad})});
      device.synchronize();
    }));
    EXPECT_NO_THROW(device.synchronize());
  }
  // An index outside every segment is never read.
  const auto covered = [&](const output_view& to) {
    segmented_reduce(device, put(list{1, 2, 3}), put<int>({1, 3}), to, op::sum,
                     {.take = put<int>({-1, 2, 2, 9})});
    device.synchronize();
  };
  EXPECT_EQ(written(1, covered), list{6});
}

TEST_P(selections, refuse_arrays_that_do_not_fit_together) {
  const auto matrix = put(list(6), layout{2, 3});
  const guarded output(ctx(), 2 * sizeof(double));
  const auto refused = [&](std::string_view words, const array_view& other,
                           const segmented_options& options = {}) {
    return refuses(words,
                   [&] { dot(ctx(), matrix, other, axis{1}, output.view<double>(2), options); });
  };
  EXPECT_TRUE(refused("b has shape (2), which does not broadcast to (2, 3)", put(list(2))));
  EXPECT_TRUE(refused("a is f64 and b is f32", put(std::vector<float>(3))));
  EXPECT_TRUE(refused("where is f64; it must be bool", matrix, {.where = matrix}));
  EXPECT_TRUE(refused("where has shape (2, 2, 3)", matrix,
                      {.where = put(std::vector<std::uint8_t>(12), layout{2, 2, 3})}));
  EXPECT_TRUE(refused("take is f64; it must be i32 or i64", matrix, {.take = put(list(2))}));
  EXPECT_TRUE(refused("take[0] has no rows", put(list{}), {.take = put(std::vector<int>(3))}));
  EXPECT_TRUE(refused("output overlaps b", output.view<double>({2, 1})));
  EXPECT_TRUE(refuses("use matmul", [&] { dot(ctx(), matrix, matrix, output.view<double>(1)); }));
  EXPECT_TRUE(refuses("holds no variance", [&] {
    round_var(ctx(), put(std::vector<int64_t>(sum_state_words)), output.view<double>(1));
  }));
  EXPECT_TRUE(output.unchanged());
}

TEST_P(selections, a_state_has_the_same_words_however_it_is_made) {
  for (const dtype type : {dtype::i8, dtype::u64, dtype::bf16, dtype::f32, dtype::f64}) {
    constexpr int64_t count = 5000;
    const dense_array items = generate(type, count, distribution::wide);
    const guarded input(ctx(), items.bytes());
    const std::vector<int64_t> zeros(moments_state_words);
    std::vector<int64_t> on_cpu = zeros;
    moments_state(context::cpu(), items.view(), host_array(on_cpu));
    const auto is_that_state = [&](auto write) {
      const guarded state(ctx(), bytes_of(zeros));
      write(state.view<int64_t>(moments_state_words));
      return std::ranges::equal(state.contents(), bytes_of(on_cpu));
    };
    const array_view all = input.view(type, count);
    EXPECT_TRUE(is_that_state([&](const output_view& state) { moments_state(ctx(), all, state); }));
    EXPECT_TRUE(is_that_state(
        [&](const output_view& state) { moments_state(ctx(), all, axis{0}, state); }));
    EXPECT_TRUE(is_that_state([&](const output_view& state) {
      const layout half = layout::strided({count / 2}, {2});
      accumulate(ctx(), input.view(type, half), state);
      accumulate(ctx(),
                 {static_cast<std::byte*>(input.data()) + size_of(type), type, half, GetParam()},
                 state);
    }));
    // It starts with the state of the sum.
    std::vector<int64_t> of_sum(sum_state_words);
    sum_state(context::cpu(), items.view(), host_array(of_sum));
    EXPECT_TRUE(std::ranges::equal(of_sum, std::span(on_cpu).first(sum_state_words)));
  }
}

TEST_P(selections, any_words_round_to_something_and_impossible_ones_to_nan) {
  for (const int64_t word : {int64_t{1} << 62, -(int64_t{1} << 62), INT64_MAX}) {
    std::vector<int64_t> words(moments_state_words, word);
    std::fill_n(words.begin(), 4, 0);
    words[0] = 3;
    const list results =
        written(1, [&](const output_view& output) { round_std(ctx(), put(words), output); });
    EXPECT_EQ(std::isnan(results[0]), word == INT64_MAX);
  }
}

// Each way to stage an array, in both kernels, with a slice that is long enough to be listed.
TEST_P(selection_kernels, products_of_chosen_items) {
  constexpr int64_t rows = 3000;
  for (const dtype type : {dtype::u8, dtype::bf16, dtype::f32, dtype::f64}) {
    for (const int64_t width : {1, 6, 64}) {
      const dense_array a = generate(type, rows * width, distribution::wide, 1);
      const dense_array b = generate(type, rows * width, distribution::wide, 2);
      std::vector<int> take(rows);
      std::vector<std::uint8_t> mask(rows);
      reference::selected_slice last_column(type, true);
      for (int64_t row = 0; row < rows; ++row) {
        take[row] = static_cast<int>(reference::random_bits(3, row) % rows);
        mask[row] = take[row] % 3;
        last_column.add(a.at((row * width) + width - 1), b.at((take[row] * width) + width - 1),
                        mask[row] != 0);
      }
      const guarded first(ctx(), a.bytes());
      const guarded second(ctx(), b.bytes());
      const segmented_options options{
          .where = put(mask, layout{rows, 1}), .skip_nan = true, .take = put(take)};
      const auto states =
          put(std::vector<int64_t>(width * dot_state_words), layout{width, dot_state_words});
      for (const grouping& groups : {grouping(axis{0}), grouping(put<int>({0, rows}))}) {
        const list direct = written(width, [&](const output_view& output) {
          dot(ctx(), first.view(type, {rows, width}), second.view(type, {rows, width}), groups,
              output, options);
        });
        EXPECT_EQ(direct.back(), last_column.reduce(op::sum, dtype::f64, 0)[0].value());
        dot_state(ctx(), first.view(type, {rows, width}), second.view(type, {rows, width}), groups,
                  states, options);
        EXPECT_EQ(
            written(width, [&](const output_view& output) { round_sum(ctx(), states, output); }),
            direct);
      }
    }
  }
}

TEST_P(selection_kernels, sparse_rows_of_any_lengths) {
  constexpr int64_t columns = 777;
  std::vector<int> offsets{3};
  for (int row = 0; row < 1500; ++row) {
    const int most = row % 300 == 7 ? 4000 : std::array{3, 9, 70, 300}[row / 100 % 4];
    offsets.push_back(offsets.back() + static_cast<int>(reference::random_bits(4, row) % most));
  }
  const int64_t rows = std::ssize(offsets) - 1;
  std::vector<int> take(offsets.back());
  for (std::size_t i = 0; i < take.size(); ++i)
    take[i] = static_cast<int>(reference::random_bits(5, i) % columns);
  const std::vector<int64_t> wide_take(take.begin(), take.end());
  for (const dtype type : {dtype::f32, dtype::f64}) {
    for (const distribution kind : {distribution::gaussian, distribution::wide}) {
      const dense_array a = generate(type, offsets.back(), kind, 1);
      const dense_array x = generate(type, columns, kind, 2);
      const guarded values(ctx(), a.bytes());
      const guarded vector(ctx(), x.bytes());
      const array_view indices =
          kind == distribution::wide ? array_view(put(wide_take)) : array_view(put(take));
      const list got = written(rows, [&](const output_view& output) {
        dot(ctx(), values.view(type, offsets.back()), vector.view(type, columns), put(offsets),
            output, {.take = indices});
      });
      for (int64_t row = 0; row < rows; ++row) {
        reference::selected_slice wanted(type, true);
        for (int i = offsets[row]; i < offsets[row + 1]; ++i)
          wanted.add(a.at(i), x.at(take[i]), true);
        ASSERT_EQ(got[row], offsets[row] == offsets[row + 1]
                                ? 0
                                : wanted.reduce(op::sum, dtype::f64, 0)[0].value())
            << row;
      }
    }
  }
}

TEST_P(selection_kernels, many_short_rows_of_which_some_cancel) {
  constexpr int64_t rows = 430'000;
  constexpr std::array<float, 5> hard{0x1p100F, 1, 0x1p-100F, -1, -0x1p100F};
  std::vector<float> items(rows * hard.size(), 1);
  list wanted(rows, 5);
  for (int64_t row = 0; row < rows; row += 9973) {
    std::ranges::copy(hard, items.begin() + (row * 5));
    wanted[row] = 0x1p-100;
  }
  const auto sums = [&](const array_view& input, int along) {
    return written(rows, [&](const output_view& output) {
      segmented_reduce(ctx(), input, axis{along}, output, op::sum);
    });
  };
  EXPECT_TRUE(wanted == sums(put(items, layout{rows, 5}), 1));
  std::vector<float> transposed(items.size());
  for (int64_t i = 0; i < 5 * rows; ++i) transposed[(i % 5 * rows) + (i / 5)] = items[i];
  EXPECT_TRUE(wanted == sums(put(transposed, layout{5, rows}), 0));
}

}  // namespace
}  // namespace warpwright::testing

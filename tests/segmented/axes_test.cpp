// Reductions over any set of axes, with any strides, on data that is hard to round.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "reference/running_sums.hpp"
#include "tests/support/drawing.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(reductions_over_axes);

using std::int64_t;

struct drawn_array {
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  std::vector<int> reduced;
  /// The offset of the first item, and the items that the array spans.
  int64_t start = 0;
  int64_t span = 1;

  /// The offsets of the reduced axes' items, or of the others', in row-major order.
  std::vector<int64_t> offsets(bool of_reduced) const {
    std::vector<int64_t> all{0};
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if ((std::ranges::count(reduced, axis) > 0) != of_reduced) continue;
      std::vector<int64_t> longer;
      for (const int64_t offset : all) {
        for (int64_t i = 0; i < shape[axis]; ++i) longer.push_back(offset + (i * strides[axis]));
      }
      all = longer;
    }
    return all;
  }
};

/// Unless `any_strides`, it is row-major, and its reduced axes are neighbours.
drawn_array any_array(int64_t most_items, bool any_strides) {
  const int rank = between(1, 4);
  drawn_array array{std::vector<int64_t>(rank), std::vector<int64_t>(rank), {}};
  const int turn = between(0, rank - 1);
  for (int i = 0; i < rank; ++i) {
    const int64_t most = std::min<int64_t>(any_of(std::array{3, 9, 70, 700, 1 << 20}), most_items);
    most_items /= array.shape[(i + turn) % rank] = between<int64_t>(1, most);
  }
  std::vector<int> order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  if (any_strides) std::swap(order[between(0, rank - 1)], order[between(0, rank - 1)]);
  for (const int axis : order) {
    const int step = any_strides ? any_of(std::array{1, 1, 1, 1, 1, 1, 2, -1, 0}) : 1;
    const int64_t stride = step * (array.span + (any_strides && between(0, 7) == 0 ? 1 : 0));
    array.strides[axis] = stride;
    array.start -= std::min<int64_t>(stride, 0) * (array.shape[axis] - 1);
    array.span += std::abs(stride) * (array.shape[axis] - 1);
  }
  for (int axis = rank - 1; axis >= 0; --axis) {
    const bool may_be = any_strides || array.reduced.empty() || array.reduced.back() == axis + 1;
    if (may_be && between(0, 1) == 0) array.reduced.push_back(axis);
  }
  return array;
}

dense_array any_items(dtype type, int64_t count) {
  const auto seed = between<std::uint64_t>(0, 1 << 30);
  if (!is_float(type) || between(0, 3) == 0)
    return generate(type, count, any_of(all_distributions), seed);
  if (between(0, 2) == 0) return reference::hard_to_round(type, count, seed);

  // A mean of any size with noise of any size, which may have few values.
  const int top = any_of(std::array{0, 0, 10, 30, -20, -420, -530, -1050, 445, 950, 1021});
  const double mean = between(0, 1) * std::ldexp(1.0, top);
  const int noise = top - any_of(std::array{0, 0, 6, 20, 48});
  const bool is_coarse = between(0, 1) == 0;
  std::vector<double> values = values_of(generate(dtype::f64, count, distribution::gaussian, seed));
  for (double& value : values)
    value = mean + std::ldexp(is_coarse ? std::round(value) : value, noise);
  for (int specials = any_of(std::array{0, 0, 0, 1, 3}); specials > 0; --specials)
    values[between<int64_t>(0, count - 1)] =
        any_of(std::array{HUGE_VAL, -HUGE_VAL, std::nan(""), -0.0});
  return floats(type, values);
}

void check_any_call(const context& ctx, int64_t most_items) {
  const drawn_array array = any_array(most_items, ctx.kind() == device_kind::cpu);
  const dtype type = between(0, 1) == 0 ? any_of(float_dtypes) : any_of(all_dtypes);
  const dense_array items = any_items(type, array.span);
  const op operation = any_of(between(0, 3) == 0 ? extremum_ops() : exact_ops());
  dtype result = result_dtype(operation, type);
  if (std::ranges::count(exact_ops(), operation) > 0 && between(0, 2) == 0)
    result = any_of(float_dtypes);
  if (operation == op::sum_of_squares && !is_float(type) && between(0, 3) == 0) result = dtype::u64;
  const int64_t ddof = operation == op::var ? between(0, 2) : 0;

  // It has no room to spare, so a sanitizer sees any read outside the array.
  buffer input(ctx, items.bytes().size());
  input.upload(items.bytes().data(), items.bytes().size());
  const std::vector<int64_t> tops = array.offsets(false);
  const std::vector<int64_t> within = array.offsets(true);
  const int64_t results = std::ssize(tops) * result_size(operation);
  const guarded output(ctx, results * size_of(result));
  segmented_reduce(ctx,
                   {static_cast<std::byte*>(input.data()) + (array.start * size_of(type)), type,
                    layout::strided(array.shape, array.strides), ctx.kind()},
                   axes(array.reduced), output.view(result, results), operation, {.ddof = ddof});
  const dense_array got = read_back(output, result);

  const dense_array slice(type, std::ssize(within));
  const int64_t skip = 1 + (std::ssize(tops) / 600);
  for (int64_t index = std::ssize(tops) - 1; index >= 0; index -= skip) {
    for (std::size_t i = 0; i < within.size(); ++i) {
      std::memcpy(&slice.bytes()[i * size_of(type)],
                  &items.bytes()[(array.start + tops[index] + within[i]) * size_of(type)],
                  size_of(type));
    }
    const std::vector<scalar> wanted = reference::reduce(slice.view(), operation, result, ddof);
    for (int64_t i = 0; i < std::ssize(wanted); ++i) {
      const scalar found = got.at((index * result_size(operation)) + i);
      if (found == wanted[i]) continue;
      require(::testing::AssertionFailure()
              << name(operation) << " of " << within.size() << ' ' << name(type) << " gave "
              << found << " for slice " << index << " of " << tops.size() << ", not " << wanted[i]);
    }
  }
}

TEST_P(reductions_over_axes, match_the_reference_on_any_items) {
  EXPECT_TRUE(rc::check([&] { check_any_call(ctx(), 20'000); }));
}

/// Whether 40 copies of some items are reduced rightly, as rows and as columns.
::testing::AssertionResult copies_agree(const context& ctx, dtype type,
                                        const std::vector<double>& slice) {
  constexpr int copies = 40;
  std::vector<double> rows;
  std::vector<double> columns;
  for (int i = 0; i < copies; ++i) rows.insert(rows.end(), slice.begin(), slice.end());
  for (const double item : slice) columns.insert(columns.end(), copies, item);
  const int64_t length = std::ssize(slice);
  const auto across =
      slices_agree(ctx, floats(type, rows), placed_cut::along_axis(copies, length, 1), exact_ops());
  if (!across) return across;
  return slices_agree(ctx, floats(type, columns), placed_cut::along_axis(1, length, copies),
                      exact_ops());
}

TEST_P(reductions_over_axes, see_one_bit_beyond_a_tie_at_any_distance) {
  for (const auto& [type, half] : {std::pair{dtype::f32, 0x1p-24}, {dtype::f64, 0x1p-53}}) {
    for (int exponent = std::ilogb(half) - 1; exponent > -120; exponent -= 2) {
      const double small = std::ldexp(1.0, exponent);
      const double more = small * (1 + (2 * half));
      EXPECT_TRUE(copies_agree(ctx(), type, {1, half, more, -small, 0, 0, 0, 0})) << small;
      // The squares of the first three make a tie.
      const double root = type == dtype::f32 ? 0x1p-12 : 0x1p-27;
      EXPECT_TRUE(
          copies_agree(ctx(), type, {1, root, type == dtype::f32 ? 0 : root, more, 0, 0, 0, 0}))
          << small;
    }
  }
}

TEST_P(reductions_over_axes, do_not_overflow_on_the_way) {
  std::vector<double> slice(8192, 5e304);
  slice.resize(16384, -5e304);
  slice.push_back(1);
  EXPECT_TRUE(slices_agree(ctx(), floats(dtype::f64, slice), placed_cut::along_axis(1, 16385, 1),
                           exact_ops()));
}

TEST_P(reductions_over_axes, refuse_an_axis_that_is_missing_or_named_twice) {
  const guarded input(ctx(), 24 * sizeof(float));
  const guarded output(ctx(), 3 * sizeof(float));
  const auto reducing = [&](const axes& reduced, const segmented_options& options = {}) {
    return [&, reduced, options] {
      segmented_reduce(ctx(), input.view<float>({2, 3, 4}), reduced, output.view<float>(3), op::sum,
                       options);
    };
  };
  EXPECT_TRUE(refuses("axis is 3, and input has 3 axes", reducing({0, 3})));
  EXPECT_TRUE(refuses("axis 2 is named twice", reducing({2, -1})));
  EXPECT_TRUE(refuses("output has 3 items; it must have 4", reducing({0, 1})));
  const strategy gridded = on_gpu() ? strategy::automatic : strategy::tensor_core;
  EXPECT_TRUE(refuses("must be evenly spaced", reducing({0, 2}, {.strategy = gridded})));
  EXPECT_TRUE(output.unchanged());
}

TEST_P(reductions_over_axes, may_use_the_tensor_cores) {
  const guarded input(ctx(), floats(dtype::f16, std::vector<double>(2 * 4 * 16, 1)).bytes());
  const guarded output(ctx(), 2 * sizeof(float));
  segmented_reduce(ctx(), input.view<float16>({2, 4, 16}), axes{1, 2}, output.view<float>(2),
                   op::sum, {.strategy = strategy::tensor_core});
  EXPECT_EQ(values_of(read_back(output, dtype::f32)), (std::vector<double>{64, 64}));
}

TEST(cpu, every_instruction_set_reduces_over_any_axes) {
  for_each_instruction_set(
      [] { EXPECT_TRUE(rc::check([] { check_any_call(context::cpu(), 3000); })); });
}

TEST(cpu, threads_share_a_reduction_over_any_axes) {
  EXPECT_TRUE(rc::check([] { check_any_call(context::cpu({.threads = between(2, 7)}), 150'000); }));
}

}  // namespace
}  // namespace warpwright::testing

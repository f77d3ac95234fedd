// Reductions in any grouping, with any strides and any choice of items, on data that is hard to
// round.

#include <algorithm>
#include <cmath>
#include <deque>
#include <memory>

#include "reference/selection.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/strided.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(reductions_over_axes);

using std::int64_t;

/// A reduction with any grouping and any of the options that choose items.
class drawn_call {
 public:
  drawn_call(const context& ctx, int64_t most_items, bool is_plain)
      : ctx_(ctx), shape_(any_shape(most_items)) {
    const auto sometimes = [&] { return !is_plain && between(0, 2) == 0; };
    draw_grouping();
    const bool is_dot = sometimes();
    type_ = between(0, 1) == 0 ? any_of(float_dtypes) : any_of(all_dtypes);
    draw_operation(is_dot);
    extents taken = is_dot ? any_broadcast() : shape_;
    if (sometimes() && taken.size() == shape_.size()) {
      taken[0] = between(1, 300);
      for (int64_t i = 0; i < shape_[0]; ++i)
        take_.push_back(static_cast<int64_t>(reference::random_bits(taken[0], i) % taken[0]));
      options_.take = place_indices(take_);
    }
    const auto items = [&](int64_t count) { return any_items(type_, count); };
    items_ =
        std::make_unique<strided_array>(strided_array::any(ctx, is_dot ? shape_ : taken, items));
    if (is_dot) factors_.emplace(strided_array::any(ctx, taken, items));
    if (sometimes())
      options_.where = mask_.emplace(strided_array::any(ctx, any_broadcast(), any_mask)).view();
    options_.skip_nan = sometimes();
    by_states_ = sometimes() && results() < 300 && is_float(result_) &&
                 (operation_ == op::sum || operation_ == op::mean || operation_ == op::var ||
                  operation_ == op::std);
  }

  void check() const {
    const dense_array got = run();
    const int64_t skip = 1 + (results() / 400);
    for (int64_t index = results() - 1; index >= 0; index -= skip) {
      const std::vector<scalar> wanted = slice(index).reduce(operation_, result_, options_.ddof);
      for (int64_t i = 0; i < std::ssize(wanted); ++i) {
        const scalar found = got.at((index * result_size(operation_)) + i);
        if (found == wanted[i]) continue;
        require(::testing::AssertionFailure()
                << name(operation_) << (factors_ ? " of products of " : " of ")
                << ::testing::PrintToString(shape_) << ' ' << name(type_) << " over "
                << ::testing::PrintToString(reduced_) << (offsets_.empty() ? "" : " by offsets")
                << (by_states_ ? " by states" : "") << " gave " << found << " for slice " << index
                << " of " << results() << ", not " << wanted[i]);
      }
    }
  }

 private:
  static dense_array any_mask(int64_t count) {
    const dense_array bytes = generate(dtype::u8, count, distribution::wide, between(0, 1000));
    const int least = any_of(std::array{0, 30, 128, 250, 256});
    dense_array mask(dtype::u8, count);
    for (int64_t i = 0; i < count; ++i) {
      const std::uint8_t byte = bytes.items<std::uint8_t>()[i];
      mask.items<std::uint8_t>()[i] = byte < least ? 0 : byte;
    }
    return mask;
  }

  extents any_broadcast() const {
    if (between(0, 1) == 0) return shape_;
    extents shape(shape_.begin() + between<int64_t>(0, std::ssize(shape_)), shape_.end());
    for (int64_t& extent : shape) extent = between(0, 2) == 0 ? 1 : extent;
    return shape;
  }

  array_view place_indices(const extents& values) {
    const std::vector<int> narrow(values.begin(), values.end());
    if (between(0, 1) == 0)
      return indices_.emplace_back(ctx_, bytes_of(narrow)).view(dtype::i32, std::ssize(values));
    return indices_.emplace_back(ctx_, bytes_of(values)).view(dtype::i64, std::ssize(values));
  }

  void draw_grouping() {
    const bool by_offsets = between(0, 2) == 0;
    for (int axis = 0; axis < std::ssize(shape_); ++axis) {
      const bool is_reduced = by_offsets ? axis == 0 : between(0, 1) == 0;
      (is_reduced ? reduced_ : kept_).push_back(axis);
    }
    groups_ = axes(reduced_);
    if (!by_offsets) return;
    const int64_t width = layout(shape_).size() / shape_[0];
    extents lengths = any_lengths(std::max<int64_t>(layout(shape_).size() / width, 2));
    if (width < 4 && between(0, 1) == 0) {
      const int most = any_of(std::array{1, 5, 33, 70});
      for (int i = between(0, 1500); i > 0; --i)
        lengths.push_back(static_cast<int64_t>(reference::random_bits(most, i) % (most + 1)));
    }
    lengths.resize(std::min<std::size_t>(lengths.size(), 1 + (20'000 / width)));
    offsets_ = offsets_for(lengths);
    const int before = any_of(std::array{0, 0, 3});
    for (int64_t& offset : offsets_) offset += before;
    shape_[0] = offsets_.back() + between(offsets_.back() == 0 ? 1 : 0, 2);
    groups_ = place_indices(offsets_);
  }

  void draw_operation(bool is_dot) {
    operation_ = is_dot ? op::sum : any_of(between(0, 3) == 0 ? extremum_ops() : exact_ops());
    result_ = result_dtype(operation_, type_);
    if (std::ranges::count(exact_ops(), operation_) > 0 && between(0, 2) == 0)
      result_ = any_of(float_dtypes);
    const bool may_wrap = operation_ == op::sum_of_squares || operation_ == op::sum_and_squares;
    if (may_wrap && !is_float(type_) && between(0, 3) == 0) result_ = dtype::u64;
    if (operation_ == op::var || operation_ == op::std) options_.ddof = between(0, 2);
  }

  int64_t size_along(const std::vector<int>& chosen) const {
    int64_t size = 1;
    for (const int axis : chosen) size *= shape_[axis];
    return size;
  }
  int64_t results() const {
    return size_along(kept_) * (offsets_.empty() ? 1 : std::ssize(offsets_) - 1);
  }

  dense_array run() const {
    const int64_t count = results() * result_size(operation_);
    const guarded output(ctx_, count * size_of(result_));
    const output_view to = output.view(result_, count);
    if (by_states_) {
      run_by_states(to);
    } else if (factors_) {
      dot(ctx_, items_->view(), factors_->view(), groups_, to, options_);
    } else {
      segmented_reduce(ctx_, items_->view(), groups_, to, operation_, options_);
    }
    return read_back(output, result_);
  }

  void run_by_states(const output_view& output) const {
    const int64_t sum_words = operation_ == op::sum ? sum_state_words : moments_state_words;
    const int64_t words = factors_ ? dot_state_words : sum_words;
    const guarded memory(ctx_, results() * words * sizeof(int64_t));
    const output_view states = memory.view(dtype::i64, {results(), words});
    if (factors_) {
      dot_state(ctx_, items_->view(), factors_->view(), groups_, states, options_);
    } else if (words == sum_state_words) {
      sum_state(ctx_, items_->view(), groups_, states, options_);
    } else {
      moments_state(ctx_, items_->view(), groups_, states, options_);
    }
    if (operation_ == op::sum) round_sum(ctx_, states, output);
    if (operation_ == op::mean) round_mean(ctx_, states, output);
    if (operation_ == op::var) round_var(ctx_, states, output, options_.ddof);
    if (operation_ == op::std) round_std(ctx_, states, output, options_.ddof);
    memory.contents();
  }

  reference::selected_slice slice(int64_t result) const {
    const int64_t segment = result / size_along(kept_);
    extents index(shape_.size());
    unravel(result, shape_, kept_, index);
    reference::selected_slice found(type_, options_.skip_nan);
    const int64_t end = offsets_.empty() ? size_along(reduced_) : offsets_[segment + 1];
    for (int64_t i = offsets_.empty() ? 0 : offsets_[segment]; i < end; ++i) {
      unravel(i, shape_, reduced_, index);
      extents taken = index;
      if (!take_.empty()) taken[0] = take_[index[0]];
      found.add(items_->at(factors_ ? index : taken),
                factors_ ? std::optional(factors_->at(taken)) : std::nullopt,
                !mask_ || mask_->at(index).bits != 0);
    }
    return found;
  }

  context ctx_;
  extents shape_;
  std::vector<int> reduced_;
  std::vector<int> kept_;
  extents offsets_;
  extents take_;
  std::deque<guarded> indices_;
  grouping groups_;
  segmented_options options_;
  dtype type_{};
  dtype result_{};
  op operation_{};
  bool by_states_ = false;
  std::unique_ptr<strided_array> items_;
  std::optional<strided_array> factors_;
  std::optional<strided_array> mask_;
};

void check_any_call(const context& ctx, int64_t most_items) {
  drawn_call(ctx, most_items, between(0, 1) == 0).check();
}

TEST_P(reductions_over_axes, match_the_reference_on_any_items) {
  EXPECT_TRUE(rc::check([&] { drawn_call(ctx(), 20'000, /*is_plain=*/true).check(); }));
}

TEST_P(reductions_over_axes, match_the_reference_on_products_and_chosen_items) {
  EXPECT_TRUE(rc::check([&] { drawn_call(ctx(), 20'000, /*is_plain=*/false).check(); }));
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

TEST_P(reductions_over_axes, tell_equal_items_from_those_one_bit_apart) {
  constexpr int64_t length = 3001;
  for (const double value : {0.1, -0x1.fffffffffffffp70, 1e-200}) {
    std::vector<double> rows(2 * length, value);
    rows.back() = std::nextafter(value, 0);
    EXPECT_TRUE(slices_agree(ctx(), floats(dtype::f64, rows), placed_cut::along_axis(2, length, 1),
                             {op::var, op::std}));
  }
}

TEST_P(reductions_over_axes, refuse_an_axis_that_is_missing_or_named_twice) {
  const guarded input(ctx(), 24 * sizeof(float));
  const guarded output(ctx(), 3 * sizeof(float));
  const auto reducing = [&](const axes& reduced) {
    return [&, reduced] {
      segmented_reduce(ctx(), input.view<float>({2, 3, 4}), reduced, output.view<float>(3),
                       op::sum);
    };
  };
  EXPECT_TRUE(refuses("axis is 3, and input has 3 axes", reducing({0, 3})));
  EXPECT_TRUE(refuses("axis 2 is named twice", reducing({2, -1})));
  EXPECT_TRUE(refuses("output has 3 items; it must have 4", reducing({0, 1})));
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

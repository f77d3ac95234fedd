#include <cmath>
#include <cstring>
#include <limits>

#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(extrema);

constexpr double infinity = std::numeric_limits<double>::infinity();

std::int64_t index_by(const context& ctx, const dense_array& items, op operation) {
  return static_cast<std::int64_t>(reduce_copy(ctx, items.view(), operation).front().bits);
}

TEST_P(extrema, the_first_nan_wins_whatever_its_sign_and_payload) {
  constexpr std::int64_t count = 100000;
  for (const dtype type : float_dtypes) {
    const std::size_t width = size_of(type);
    const std::uint64_t sign = std::uint64_t{1} << ((8 * width) - 1);
    const std::uint64_t least_nan =
        scalar::at(type, floats(type, {infinity}).bytes().data()).bits + 1;
    const std::array nans{least_nan, sign - 1, sign | least_nan, sign | (sign - 1)};
    for (const std::int64_t place : {std::int64_t{0}, count / 2, count - 1}) {
      for (std::size_t kind = 0; kind < nans.size(); ++kind) {
        std::vector<double> values(count, 1);
        values[1] = infinity;
        values[2] = -infinity;
        const dense_array items = floats(type, values);
        for (std::int64_t i = place; i < std::min(place + 4, count); ++i) {
          std::memcpy(&items.bytes()[i * width], &nans[(kind + i) % nans.size()], width);
        }
        EXPECT_TRUE(std::isnan(reduce_copy(ctx(), items.view(), op::min).front().value()));
        EXPECT_EQ(index_by(ctx(), items, op::argmax), place);
        EXPECT_TRUE(agrees(ctx(), items.view(), extremum_ops()));
      }
    }
  }
}

TEST_P(extrema, minus_zero_is_below_plus_zero) {
  for (const dtype type : float_dtypes) {
    const dense_array items = floats(type, {0.0, -0.0, 0.0, -0.0});
    EXPECT_TRUE(std::signbit(reduce_copy(ctx(), items.view(), op::min).front().value()));
    EXPECT_EQ(reduce_copy(ctx(), items.view(), op::max).front().bits, 0);
  }
}

TEST_P(extrema, an_index_takes_the_zeros_as_equal) {
  for (const dtype type : float_dtypes) {
    for (const std::size_t count : {2, 100, 70000}) {
      for (const double zero : {0.0, -0.0}) {
        // The other zero comes last, so that it lies in another block of a long array.
        std::vector<double> values(count, zero);
        values.back() = -zero;
        const dense_array items = floats(type, values);
        const auto rows = static_cast<std::int64_t>(count);
        for (const op operation : {op::argmin, op::argmax}) {
          EXPECT_EQ(index_by(ctx(), items, operation), 0);
          EXPECT_EQ(values_of(reduce_segments(ctx(), items,
                                              placed_cut::by_offsets(ctx(), {0, rows}), operation)),
                    std::vector{0.0});
          EXPECT_EQ(values_of(reduce_segments(ctx(), items, placed_cut::along_axis(1, rows / 2, 2),
                                              operation)),
                    std::vector(2, 0.0));
        }
      }
    }
  }
}

TEST_P(extrema, an_array_of_the_identity_has_its_first_item_as_the_answer) {
  for (const dtype type : all_dtypes) {
    dispatch(type, [&]<class T>() {
      std::vector<T> ends{T(0.0)};
      if constexpr (std::is_integral_v<T>) {
        ends = {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
      } else {
        ends = {T(-infinity), T(infinity)};
      }
      for (const T end : ends) {
        const std::vector items(70001, end);
        for (const op operation : {op::min, op::max})
          EXPECT_EQ(reduce_copy(ctx(), host_array(items), operation), just(end));
        for (const op operation : {op::argmin, op::argmax}) {
          EXPECT_EQ(reduce_copy(ctx(), host_array(items), operation, {.offset = 3}),
                    just(std::int64_t{0}));
        }
      }
    });
  }
}

TEST_P(extrema, the_first_of_equal_items_is_found_at_any_place) {
  for (const dtype type : all_dtypes) {
    for (const std::int64_t place : {0, 1, 7, 15, 16, 127, 511, 2047, 2048, 32767, 32768, 99999}) {
      dispatch(type, [&]<class T>() {
        std::vector items(100000, T(1.0));
        std::fill(items.begin() + place, items.end(), T(2.0));
        EXPECT_EQ(reduce_copy(ctx(), host_array(items), op::argmax), just(place)) << name(type);
      });
    }
  }
}

TEST_P(extrema, an_empty_array_has_none) {
  for (const op operation : extremum_ops()) {
    EXPECT_TRUE(refuses(std::string(name(operation)) + ": input is empty", [&] {
      reduce_resident(ctx(), {nullptr, dtype::f32, 0, GetParam()}, operation);
    }));
  }
}

}  // namespace
}  // namespace warpwright::testing

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "tests/support/drawing.hpp"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(properties);

TEST_P(properties, any_bit_patterns_match_the_reference) {
  EXPECT_TRUE(rc::check([](const std::vector<std::uint64_t>& words) {
    const dtype type = any_of(all_dtypes);
    const auto count = static_cast<std::int64_t>(words.size() * 8 / size_of(type));
    const array_view items{words.data(), type, count, device_kind::cpu};
    require(agrees(ctx(), items, determined_ops(count), {.offset = between<std::size_t>(0, 20)}));
    require(agrees(ctx(), items, exact_ops(),
                   {.output = any_of(float_dtypes), .options = {.ddof = between(0, 2)}}));
  }));
}

TEST_P(properties, stretches_of_unlike_scale_match_the_reference) {
  EXPECT_TRUE(rc::check([] {
    const dtype type = any_of(float_dtypes);
    const int reach = any_of(std::array{10, 30, 120, 1000});
    std::vector<double> values;
    for (int stretches = between(1, 6); stretches > 0; --stretches) {
      const int scale = between(-reach, reach);
      const int spread = between(0, 60);
      const double centre = any_of(std::array{0.0, 0.0, 1.0, 1e6});
      const dense_array normal =
          generate(dtype::f64, between(0, 3000), distribution::gaussian, between(0, 1 << 20));
      for (const double value : normal.items<double>()) {
        const auto drop = static_cast<int>(reference::random_bits(0, values.size()) % (spread + 1));
        values.push_back(std::ldexp(centre + value, scale - drop));
      }
    }
    require(agrees(ctx(), floats(type, values).view(), exact_ops(), {.output = dtype::f64}));
  }));
}

/// A slice of a padded, permuted, partly reversed and partly broadcast array.
layout any_layout() {
  const int rank = between(0, 4);
  std::vector<std::int64_t> shape(rank);
  std::vector<std::int64_t> strides(rank);
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::shuffle(axes, std::mt19937(between(0, 1000)));
  std::int64_t stride = any_of(std::array{1, 1, 1, 3});
  for (const int axis : axes) {
    shape[axis] = between<std::int64_t>(
        1, std::max<std::int64_t>(1, any_of(std::array{4, 40, 5000}) * 40 / (stride + 39)));
    strides[axis] = stride * any_of(std::array{1, 1, 1, -1, 0});
    stride = (stride * shape[axis]) + any_of(std::array{0, 0, 1, 16});
  }
  return layout::strided(shape, strides);
}

std::int64_t offset_of(const layout& shape, std::int64_t index) {
  std::int64_t offset = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    offset += index % shape.extent(axis) * shape.stride(axis);
    index /= shape.extent(axis);
  }
  return offset;
}

TEST_P(properties, a_strided_view_gives_the_bits_of_its_copy) {
  EXPECT_TRUE(rc::check([] {
    const dtype type = any_of(all_dtypes);
    const auto width = static_cast<std::int64_t>(size_of(type));
    const layout shape = any_layout();
    std::vector<std::int64_t> offsets(shape.size());
    for (std::int64_t i = 0; i < shape.size(); ++i) offsets[i] = offset_of(shape, i);
    const auto [lowest, highest] = std::ranges::minmax(offsets);

    const dense_array storage = generate(type, highest - lowest + 1, any_of(all_distributions));
    const dense_array copy(type, shape.size());
    for (std::int64_t i = 0; i < shape.size(); ++i) {
      std::memcpy(&copy.bytes()[i * width], &storage.bytes()[(offsets[i] - lowest) * width], width);
    }
    const guarded placed(ctx(), storage.bytes(), width * between(0, 3));
    const array_view view{static_cast<std::byte*>(placed.data()) - (lowest * width), type, shape,
                          GetParam()};
    require(agrees(ctx(), view, copy.view(), determined_ops()));
    if (is_float(type)) {
      RC_ASSERT(reduce_resident(ctx(), view, op::plain_sum)[0].bits ==
                reduce_copy(ctx(), copy.view(), op::plain_sum)[0].bits);
    }
  }));
}

}  // namespace
}  // namespace warpwright::testing

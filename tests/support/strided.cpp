#include "tests/support/strided.hpp"

#include <cmath>
#include <numeric>
#include <ranges>

#include "reference/running_sums.hpp"

namespace warpwright::testing {

extents any_shape(std::int64_t most_items) {
  const int rank = between(1, 4);
  extents shape(rank);
  const int turn = between(0, rank - 1);
  for (int i = 0; i < rank; ++i) {
    const auto most =
        std::min<std::int64_t>(any_of(std::array{3, 9, 70, 700, 1 << 20}), most_items);
    auto extent = between<std::int64_t>(1, most);
    if (extent > 16 && between(0, 2) == 0) extent -= extent % 16;
    most_items /= shape[(i + turn) % rank] = extent;
  }
  return shape;
}

dense_array any_items(dtype type, std::int64_t count) {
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
    values[between<std::int64_t>(0, count - 1)] =
        any_of(std::array{HUGE_VAL, -HUGE_VAL, std::nan(""), -0.0});
  return floats(type, values);
}

strided_array::strided_array(const context& ctx, const layout& shape, std::int64_t start,
                             dense_array items)
    : shape_(shape),
      start_(start),
      items_(std::move(items)),
      memory_(ctx, items_.bytes().size()),
      kind_(ctx.kind()) {
  memory_.upload(items_.bytes().data(), items_.bytes().size());
}

array_view strided_array::view() const {
  return {static_cast<std::byte*>(memory_.data()) + (start_ * size_of(items_.type())),
          items_.type(), shape_, kind_};
}

scalar strided_array::at(const extents& index) const {
  std::int64_t offset = start_;
  for (int axis = 0; axis < shape_.rank(); ++axis) {
    if (shape_.extent(axis) > 1)
      offset += index[index.size() - shape_.rank() + axis] * shape_.stride(axis);
  }
  return items_.at(offset);
}

layout strided_array::any_layout(const extents& shape) {
  const auto rank = static_cast<int>(shape.size());
  if (rank == 0 || between(0, 2) == 0) return {shape};
  std::vector<int> order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  std::swap(order[between(0, rank - 1)], order[between(0, rank - 1)]);
  extents strides(rank);
  std::int64_t span = 1;
  for (const int axis : order) {
    const int step = any_of(std::array{1, 1, 1, 1, 1, 1, 1, 1, 2, 5, -1, 0});
    strides[axis] = step * (span + (span > 1 ? any_of(std::array{0, 0, 0, 0, 1, 48}) : 0));
    span += std::abs(strides[axis]) * std::max<std::int64_t>(shape[axis] - 1, 0);
  }
  return layout::strided(shape, strides);
}

void unravel(std::int64_t flat, const extents& shape, const std::vector<int>& chosen,
             extents& index) {
  for (auto left = chosen.size(); left > 0; --left) {
    const int axis = chosen[left - 1];
    index[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
}

}  // namespace warpwright::testing

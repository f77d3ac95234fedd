#include "product.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "plain_call.hpp"

namespace warpwright::python {
namespace {

namespace nb = nanobind;
using std::int64_t;

/// Up to one axis more than a layout may have, which `layout` then refuses.
using axis_values = std::array<int64_t, layout::max_rank + 1>;

/// With an axis of one item, which has `axes_after` axes after it.
layout with_unit_axis(const layout& given, int axes_after) {
  axis_values shape{};
  axis_values strides{};
  const int place = given.rank() - axes_after;
  shape[place] = 1;
  for (int axis = 0; axis < given.rank(); ++axis) {
    shape[axis < place ? axis : axis + 1] = given.extent(axis);
    strides[axis < place ? axis : axis + 1] = given.stride(axis);
  }
  const std::size_t rank = given.rank() + 1;
  return layout::strided({shape.data(), rank}, {strides.data(), rank});
}

/// The shape of `a @ b`, if there is one.
std::optional<layout> product_shape(const layout& a, const layout& b) {
  if (a.rank() == 0 || b.rank() == 0 ||
      a.extent(a.rank() - 1) != b.extent(std::max(b.rank() - 2, 0)))
    return {};
  axis_values shape{};
  int rank = 0;
  for (int place = std::max(a.rank(), b.rank()); place > 2; --place) {
    const int64_t left = place <= a.rank() ? a.extent(a.rank() - place) : 1;
    const int64_t right = place <= b.rank() ? b.extent(b.rank() - place) : 1;
    if (left != right && left != 1 && right != 1) return {};
    shape[rank++] = left == 1 ? right : left;
  }
  if (a.rank() > 1) shape[rank++] = a.extent(a.rank() - 2);
  if (b.rank() > 1) shape[rank++] = b.extent(b.rank() - 1);
  return layout(std::span<const int64_t>(shape.data(), rank));
}

}  // namespace

void multiply(const context& ctx, array_view a, array_view b, output_view c,
              const gemm_options& options) {
  if (b.layout.rank() == 1) {
    b.layout = with_unit_axis(b.layout, 0);
    c.layout = with_unit_axis(c.layout, 0);
  }
  if (a.layout.rank() == 1) {
    a.layout = with_unit_axis(a.layout, 1);
    c.layout = with_unit_axis(c.layout, 1);
  }
  gemm(ctx, a, b, c, options);
}

nb::object plain_matmul(nb::handle a, nb::handle b, nb::handle bias) {
  if (b.is_none()) return nb::none();
  return plain_call(
      std::array{a, b, bias},
      [](std::span<const array_view> inputs) -> std::optional<plain_result> {
        const array_view& left = inputs[0];
        const array_view& right = inputs[1];
        const std::optional<layout> shape = product_shape(left.layout, right.layout);
        if (!shape || !is_float(left.type) || left.type != right.type) return {};
        return plain_result{*shape, left.type};
      },
      [&](const context& ctx, std::span<const array_view> inputs, const output_view& output) {
        gemm_options options;
        if (!bias.is_none()) options.bias = inputs[2];
        multiply(ctx, inputs[0], inputs[1], output, options);
      },
      reach::any_device);
}

}  // namespace warpwright::python

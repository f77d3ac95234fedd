#include "product.hpp"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include <warpwright/gemm.hpp>
#include <warpwright/uncovered.hpp>

#include "names.hpp"
#include "plain_call.hpp"
#include "plain_entry.hpp"
#include "step.hpp"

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

/// The shape of a product by offsets, if there is one.
std::optional<layout> grouped_shape(const layout& a, const layout& b, const layout& offsets) {
  if (a.rank() != 2 || b.rank() < 2 || b.rank() > 3 || offsets.rank() != 1 || offsets.size() == 0)
    return {};
  const int64_t columns = b.extent(b.rank() - 1);
  return b.rank() == 3 ? layout({a.extent(0), columns})
                       : layout({offsets.size() - 1, a.extent(0), columns});
}

/// `gemm`, where `a` and `b` may be vectors, and `c` then lacks an axis, as in `numpy.matmul`.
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

void gemm_any(const context& ctx, const array& a, const array& b, const array& c, double alpha,
              double beta, std::string_view mode, const array* bias, const array* offsets) {
  gemm_options options{
      .alpha = alpha, .beta = beta, .precision = named("precision", mode, all_precisions)};
  options.bias = view_if(bias);
  if (offsets == nullptr) return multiply(ctx, a.view(), b.view(), c.view(), options);
  grouped_gemm(ctx, a.view(), b.view(), offsets->view(), c.view(), options);
}

/// A call that has `c` is a `gemm`, and any other is a `matmul`.
nb::object plain_product(const plain_arguments& call) {
  const bool has_offsets = call.has(parameter::offsets);
  const bool is_gemm = call.has(parameter::c);
  plain_terms terms = on_any_device(call, has_offsets);
  gemm_options options;
  if (is_gemm) {
    terms.out = call[parameter::c];
    options.alpha = call.real(parameter::alpha);
    options.beta = call.real(parameter::beta);
  }
  if (call.has(parameter::precision))
    options.precision = named("precision", call.text(parameter::precision), all_precisions);
  return plain_call(
      std::array{call[parameter::a], call[parameter::b], call[parameter::bias],
                 call[parameter::offsets], call[parameter::c]},
      [&](const plain_inputs& given) -> std::optional<plain_result> {
        const array_view& a = given[0];
        const array_view& b = given[1];
        const std::optional<layout> shape = has_offsets
                                                ? grouped_shape(a.layout, b.layout, given[3].layout)
                                                : product_shape(a.layout, b.layout);
        if (!shape || !is_float(a.type) || a.type != b.type) return {};
        return plain_result{*shape, is_gemm ? given[4].type : call.result_type(a.type)};
      },
      [&](const context& ctx, const plain_inputs& given, const output_view& output) {
        if (call.has(parameter::bias)) options.bias = given[2];
        if (!has_offsets) return multiply(ctx, given[0], given[1], output, options);
        grouped_gemm(ctx, given[0], given[1], given[3], output, options);
        if (!call.writes() && output.layout.rank() == 2) zero_outside(ctx, output, given[3]);
      },
      terms);
}

}  // namespace

void bind_products(nb::module_& module) {
  def_step(module, "gemm", gemm_any);
  using enum parameter;
  add_plain_form("matmul", {a, b, precision, dtype, out, bias, offsets, check}, plain_product);
  add_plain_form("gemm", {a, b, c, alpha, beta, precision, bias, offsets, check}, plain_product);
}

}  // namespace warpwright::python

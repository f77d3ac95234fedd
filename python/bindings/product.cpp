#include "product.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "array.hpp"
#include "gil.hpp"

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

/// A NumPy array's memory. Its buffer takes a fifth of the time that DLPack does.
class float_buffer {
 public:
  explicit float_buffer(nb::handle source) {
    if (PyObject_GetBuffer(source.ptr(), &buffer_, PyBUF_RECORDS_RO) != 0) PyErr_Clear();
  }
  float_buffer(const float_buffer&) = delete;
  float_buffer& operator=(const float_buffer&) = delete;
  ~float_buffer() { PyBuffer_Release(&buffer_); }

  /// Empty unless the items are floats. NumPy marks the format of those that are not aligned or not
  /// in the machine's byte order.
  std::optional<output_view> view() const {
    if (buffer_.obj == nullptr || buffer_.ndim > layout::max_rank) return {};
    const std::string_view format = buffer_.format;
    if (format != "e" && format != "f" && format != "d") return {};
    constexpr std::array by_size{dtype::f16, dtype::f32, dtype::f64};
    const dtype type = by_size[buffer_.itemsize / 4];
    const auto rank = static_cast<std::size_t>(buffer_.ndim);
    axis_values strides{};
    for (std::size_t axis = 0; axis < rank; ++axis)
      strides[axis] = buffer_.strides[axis] / buffer_.itemsize;
    return output_view(buffer_.buf, type,
                       layout::strided({buffer_.shape, rank}, {strides.data(), rank}),
                       device_kind::cpu);
  }

 private:
  Py_buffer buffer_{};
};

class float_capsule {
 public:
  explicit float_capsule(nb::handle source) : array_(source, false, false) {}

  std::optional<output_view> view() const {
    const std::optional<dtype> type = array_.type().number;
    if (!type || !is_float(*type) || !array_.aligned()) return {};
    return array_.view();
  }

 private:
  array array_;
};

/// The shape of `a @ b`, or null if there is none.
nb::object product_shape(const layout& a, const layout& b) {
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

  nb::object tuple = nb::steal(PyTuple_New(rank));
  if (!tuple.is_valid()) throw nb::python_error();
  for (int axis = 0; axis < rank; ++axis)
    PyTuple_SetItem(tuple.ptr(), axis, nb::int_(shape[axis]).release().ptr());
  return tuple;
}

/// Calls a Python function that may release the GIL.
template <class... Handles>
nb::object call(nb::handle function, const Handles&... arguments) {
  nb::object result = nb::steal(or_sleep_at_exit(
      [&] { return PyObject_CallFunctionObjArgs(function.ptr(), arguments.ptr()..., nullptr); }));
  if (!result.is_valid()) throw nb::python_error();
  return result;
}

template <class Memory>
nb::object matmul_through(nb::handle get_context, nb::handle a, nb::handle b, nb::handle empty,
                          nb::handle like, nb::handle share) {
  const Memory a_memory(a);
  const Memory b_memory(b);
  const std::optional<output_view> left = a_memory.view();
  const std::optional<output_view> right = b_memory.view();
  if (!left || !right || left->type != right->type) return nb::none();
  const nb::object shape = product_shape(left->layout, right->layout);
  if (!shape.is_valid()) return nb::none();

  nb::object result = call(empty, shape, like);
  const Memory c_memory(share.is_none() ? result : call(share, result));
  const std::optional<output_view> output = c_memory.view();
  if (!output) return nb::none();
  // A product of so few items would not be given threads, so it need not ask for their limit.
  constexpr int64_t few_items = 4096;
  static const auto* const one_thread = new context(context::cpu({.threads = 1}));
  const bool is_small =
      left->layout.size() + right->layout.size() + output->layout.size() <= few_items;
  const context ctx = is_small ? *one_thread : nb::cast<context>(call(get_context));
  const without_gil unlocked;
  multiply(ctx, *left, *right, *output, {});
  return result;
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

nb::object plain_matmul(nb::handle get_context, nb::handle a, nb::handle b, nb::handle empty,
                        nb::handle like, nb::handle share) {
  try {
    return (share.is_none() ? matmul_through<float_buffer>
                            : matmul_through<float_capsule>)(get_context, a, b, empty, like, share);
  } catch (const error&) {
    return nb::none();
  } catch (const nb::builtin_exception&) {
    return nb::none();
  }
}

}  // namespace warpwright::python

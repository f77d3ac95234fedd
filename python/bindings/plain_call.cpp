#include "plain_call.hpp"

#include <bit>
#include <string_view>

namespace warpwright::python {
namespace {

namespace nb = nanobind;

/// NumPy adds a mark to the format of items that are not aligned or not in the machine's byte
/// order.
std::optional<dtype> dtype_in(std::string_view format, std::size_t item_bytes) {
  if (format.size() != 1) return {};
  const auto is_among = [&](std::string_view codes) {
    return codes.find(format[0]) != std::string_view::npos;
  };
  const int size = std::countr_zero(item_bytes);
  if (is_among("efd")) return std::array{dtype::f16, dtype::f32, dtype::f64}[size - 1];
  if (is_among("bhilq")) return std::array{dtype::i8, dtype::i16, dtype::i32, dtype::i64}[size];
  if (is_among("BHILQ")) return std::array{dtype::u8, dtype::u16, dtype::u32, dtype::u64}[size];
  return is_among("?") ? std::optional(dtype::boolean) : std::nullopt;
}

/// Calls a Python function that may release the GIL.
template <class... Handles>
nb::object call(nb::handle function, const Handles&... arguments) {
  nb::object result = nb::steal(or_sleep_at_exit(
      [&] { return PyObject_CallFunctionObjArgs(function.ptr(), arguments.ptr()..., nullptr); }));
  if (!result.is_valid()) throw nb::python_error();
  return result;
}

}  // namespace

plain_memory::plain_memory(nb::handle source, bool is_capsule) {
  if (is_capsule) {
    capsule_.emplace(source, false, false);
  } else if (PyObject_GetBuffer(source.ptr(), &buffer_, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
  }
}

std::optional<output_view> plain_memory::view() const {
  if (capsule_) {
    if (!capsule_->type().number || !capsule_->aligned()) return {};
    return capsule_->view();
  }
  if (buffer_.obj == nullptr || buffer_.ndim > layout::max_rank) return {};
  const std::optional<dtype> type = dtype_in(buffer_.format, buffer_.itemsize);
  if (!type) return {};
  const auto rank = static_cast<std::size_t>(buffer_.ndim);
  std::array<std::int64_t, layout::max_rank> strides{};
  for (std::size_t axis = 0; axis < rank; ++axis)
    strides[axis] = buffer_.strides[axis] / buffer_.itemsize;
  return output_view(buffer_.buf, *type,
                     layout::strided({buffer_.shape, rank}, {strides.data(), rank}),
                     device_kind::cpu);
}

nb::object plain_call::make(const plain_result& wanted, dtype input) const {
  const nb::object shape = nb::steal(PyTuple_New(wanted.shape.rank()));
  if (!shape.is_valid()) throw nb::python_error();
  for (int axis = 0; axis < wanted.shape.rank(); ++axis)
    PyTuple_SetItem(shape.ptr(), axis, nb::int_(wanted.shape.extent(axis)).release().ptr());
  if (wanted.type == input) return call(empty, shape, like);
  const char* integers = wanted.type == dtype::i64 ? "int64" : "uint64";
  const char* floats = wanted.type == dtype::f32 ? "float32" : "float64";
  return call(empty, shape, nb::str(is_float(wanted.type) ? floats : integers));
}

nb::object plain_call::shared(const nb::object& result) const {
  return share.is_none() ? result : call(share, result);
}

context plain_call::context_for(std::int64_t items) const {
  // So few items would not be given threads, so the call need not ask for their limit.
  constexpr std::int64_t few_items = 4096;
  static const auto* const one_thread = new context(context::cpu({.threads = 1}));
  return items <= few_items ? *one_thread : nb::cast<context>(call(get_context));
}

}  // namespace warpwright::python

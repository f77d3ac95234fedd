#include "plain_library.hpp"

#include <nanobind/ndarray.h>

#include <array>
#include <bit>
#include <string_view>
#include <utility>
#include <vector>

#include "array.hpp"
#include "gil.hpp"

namespace warpwright::python {

namespace nb = nanobind;

/// The start of `DLPackExchangeAPI`, which is fixed within a major version of DLPack.
struct exchange_api {
  std::uint32_t major_version;
  std::uint32_t minor_version;
  const void* previous_api;
  const void* managed_tensor_functions[3];
  /// Gives a view that owns nothing. It may be null.
  int (*dltensor_from_py_object_no_sync)(void* object, nb::dlpack::dltensor* view);
  int (*current_work_stream)(std::int32_t device_type, std::int32_t device, void** stream);
};

namespace {

/// The GIL guards it. Neither a class nor a library is ever freed.
std::vector<std::pair<PyTypeObject*, const plain_library*>> registered;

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

std::optional<output_view> view_of(const Py_buffer& buffer) {
  const std::optional<dtype> type = dtype_in(buffer.format, buffer.itemsize);
  if (!type || buffer.ndim > layout::max_rank) return {};
  const auto rank = static_cast<std::size_t>(buffer.ndim);
  std::array<std::int64_t, layout::max_rank> strides{};
  for (std::size_t axis = 0; axis < rank; ++axis)
    strides[axis] = buffer.strides[axis] / buffer.itemsize;
  return output_view(buffer.buf, *type,
                     layout::strided({buffer.shape, rank}, {strides.data(), rank}),
                     device_kind::cpu);
}

std::optional<output_view> view_of(const nb::dlpack::dltensor& tensor) {
  const bool is_on_gpu = tensor.device.device_type == nb::device::cuda::value;
  if ((!is_on_gpu && tensor.device.device_type != nb::device::cpu::value) ||
      tensor.ndim > layout::max_rank)
    return {};
  const std::optional<dtype> type = item_type_of(tensor.dtype).number;
  // The wrappers of PyTorch's transforms have no memory.
  if (!type || tensor.data == nullptr) return {};
  void* const data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  if (reinterpret_cast<std::uintptr_t>(data) % (tensor.dtype.bits / 8) != 0) return {};
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  return output_view(data, *type, layout::strided({tensor.shape, rank}, {tensor.strides, rank}),
                     is_on_gpu ? device_kind::cuda : device_kind::cpu);
}

/// DLPack cannot say that a tensor shows its memory negated.
bool is_negated(nb::handle tensor) {
  static PyObject* const name = PyUnicode_InternFromString("is_neg");
  return !checked([&] {
            return PyObject_CallMethodObjArgs(tensor.ptr(), name, nullptr);
          }).is(Py_False);
}

void add_library(const nb::tuple& classes, nb::handle exchange, nb::object empty,
                 nb::tuple dtypes) {
  const exchange_api* api = nullptr;
  if (!exchange.is_none()) {
    api = static_cast<exchange_api*>(PyCapsule_GetPointer(exchange.ptr(), "dlpack_exchange_api"));
    if (api == nullptr) throw nb::python_error();
    if (api->major_version != 1 || api->dltensor_from_py_object_no_sync == nullptr) return;
  }
  const auto* library = new plain_library{api, empty.release(), dtypes.release()};
  for (const nb::handle each : classes)
    registered.emplace_back(reinterpret_cast<PyTypeObject*>(each.inc_ref().ptr()), library);
}

}  // namespace

const plain_library* plain_library::of(nb::handle x) {
  for (const auto& [kind, library] : registered) {
    if (Py_TYPE(x.ptr()) == kind) return library;
  }
  return nullptr;
}

nb::object plain_library::make(const layout& shape, dtype type, nb::handle like,
                               dtype like_type) const {
  // PyTorch reads separate extents in two thirds of the time that it takes for a tuple of them.
  const int first = exchange != nullptr && shape.rank() > 0 ? 1 : 0;
  nb::object arguments = checked([&] { return PyTuple_New(first + shape.rank()); });
  for (int axis = 0; axis < shape.rank(); ++axis)
    PyTuple_SetItem(arguments.ptr(), first + axis, nb::int_(shape.extent(axis)).release().ptr());
  const nb::handle own_type = PyTuple_GetItem(dtypes.ptr(), static_cast<int>(type));
  if (first == 1) {
    PyTuple_SetItem(arguments.ptr(), 0, like.inc_ref().ptr());
  } else {
    arguments =
        exchange == nullptr ? nb::make_tuple(arguments, own_type) : nb::make_tuple(like, arguments);
  }
  nb::object keywords;
  if (exchange != nullptr && type != like_type) {
    keywords = nb::dict();
    keywords["dtype"] = own_type;
  }
  return checked([&] { return PyObject_Call(empty.ptr(), arguments.ptr(), keywords.ptr()); });
}

nb::object plain_library::presented(nb::object result, int rank) const {
  if (rank > 0 || exchange != nullptr) return result;
  return result[nb::make_tuple()];
}

cuda_stream plain_library::current_stream(int gpu) const {
  void* stream = nullptr;
  if (exchange->current_work_stream(nb::device::cuda::value, gpu, &stream) != 0)
    throw nb::python_error();
  return static_cast<cuda_stream>(stream);
}

plain_memory::plain_memory(const plain_library& library, nb::handle source, bool is_new) {
  if (plain_library::of(source) != &library) return;
  nb::dlpack::dltensor tensor;
  const int status = library.exchange == nullptr
                         ? PyObject_GetBuffer(source.ptr(), &buffer_, PyBUF_RECORDS_RO)
                         : library.exchange->dltensor_from_py_object_no_sync(source.ptr(), &tensor);
  if (status != 0) {
    PyErr_Clear();
  } else {
    view_ = library.exchange == nullptr ? view_of(buffer_) : view_of(tensor);
    if (view_ && library.exchange != nullptr && !is_new && is_negated(source)) view_.reset();
    if (view_ && view_->device == device_kind::cuda) gpu_ = tensor.device.device_id;
  }
}

void bind_plain_libraries(nb::module_& module) {
  module.def("add_plain_library", add_library, nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  nb::list names;
  for (int type = 0; type <= static_cast<int>(dtype::boolean); ++type)
    names.append(item_type_of(static_cast<dtype>(type)).name);
  module.attr("dtype_names") = nb::tuple(names);
}

}  // namespace warpwright::python

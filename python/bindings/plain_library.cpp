#include "plain_library.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include <warpwright/error.hpp>

#include "array.hpp"
#include "gil.hpp"

namespace warpwright::python {

namespace nb = nanobind;

/// `DLManagedTensorVersioned`.
struct managed_tensor {
  std::uint32_t version[2];
  void* manager;
  void (*deleter)(managed_tensor*);
  std::uint64_t flags;
  nb::dlpack::dltensor view;
};

/// The start of `DLPackExchangeAPI`, which is fixed within a major version of DLPack.
struct exchange_api {
  std::uint32_t major_version;
  std::uint32_t minor_version;
  const void* previous_api;
  int (*managed_tensor_allocator)(nb::dlpack::dltensor* prototype, managed_tensor** made,
                                  void* error_context,
                                  void (*set_error)(void*, const char* kind, const char* message));
  const void* managed_tensor_conversions[2];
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
  PyObject* const self = tensor.ptr();
  return !checked([&] { return PyObject_VectorcallMethod(name, &self, 1, nullptr); }).is(Py_False);
}

/// A tuple of one keyword's name, for a vectorcall.
PyObject* keyword(const char* name) {
  return nb::make_tuple(nb::steal(PyUnicode_InternFromString(name))).release().ptr();
}

const plain_framework* framework_of(nb::handle owner) {
  if (owner.is_none()) return nullptr;
  const auto kept = [&](const char* name) { return nb::getattr(owner, name).release(); };
  return new plain_framework{kept("probes"), kept("is_grad_enabled"), kept("tie_for"),
                             kept("note_write")};
}

void add_library(const nb::tuple& classes, nb::handle exchange, nb::object empty,
                 const nb::tuple& dtypes, nb::handle framework) {
  const exchange_api* api = nullptr;
  if (!exchange.is_none()) {
    api = static_cast<exchange_api*>(PyCapsule_GetPointer(exchange.ptr(), "dlpack_exchange_api"));
    if (api == nullptr) throw nb::python_error();
    if (api->major_version != 1 || api->dltensor_from_py_object_no_sync == nullptr) return;
  }
  auto* library = new plain_library{api, empty.release(), {}, framework_of(framework)};
  for (std::size_t type = 0; type < dtype_count; ++type)
    library->dtypes[type] = nb::object(dtypes[type]).release();
  for (const nb::handle each : classes)
    registered.emplace_back(reinterpret_cast<PyTypeObject*>(each.inc_ref().ptr()), library);
}

}  // namespace

bool any_true(nb::handle probes) {
  const auto each = nb::borrow<nb::tuple>(probes);
  // NOLINTNEXTLINE(modernize-use-ranges): a tuple's iterators are not those of a C++20 range.
  return std::any_of(each.begin(), each.end(), [](nb::handle probe) {
    return PyObject_IsTrue(call_python(probe).ptr()) != 0;
  });
}

const plain_library* plain_library::of(nb::handle x) {
  for (const auto& [kind, library] : registered) {
    if (Py_TYPE(x.ptr()) == kind) return library;
  }
  return nullptr;
}

nb::object plain_library::make(const layout& shape, dtype type, nb::handle like,
                               dtype like_type) const {
  const nb::handle own_type = dtypes[static_cast<std::size_t>(type)];
  const int rank = shape.rank();
  const nb::object extents = checked([&] { return PyTuple_New(rank); });
  std::array<PyObject*, layout::max_rank + 2> passed{like.ptr()};
  for (int axis = 0; axis < rank; ++axis) {
    passed[1 + axis] = nb::int_(shape.extent(axis)).release().ptr();
    PyTuple_SetItem(extents.ptr(), axis, passed[1 + axis]);
  }
  if (exchange == nullptr) return call_python(empty, extents, own_type);

  // PyTorch reads separate extents, or a tuple that is given by name, in two thirds of the time
  // that it takes for a tuple that is not named.
  static PyObject* const size = keyword("size");
  static PyObject* const item_type = keyword("dtype");
  static PyObject* const both = PySequence_Concat(size, item_type);
  const bool is_alike = type == like_type;
  PyObject* keywords = is_alike ? nullptr : item_type;
  if (rank == 0) {
    passed[1] = extents.ptr();
    keywords = is_alike ? size : both;
  }
  passed[1 + std::max(rank, 1)] = own_type.ptr();
  return checked(
      [&] { return PyObject_Vectorcall(empty.ptr(), passed.data(), 1 + rank, keywords); });
}

nb::object plain_library::scalar(dtype type, const void* item) const {
  // One array of each type, with no axes, makes all the scalars. The GIL guards it.
  struct mould {
    PyObject* array;
    void* data;
  };
  static std::array<mould, dtype_count> moulds{};
  mould& own = moulds[static_cast<std::size_t>(type)];
  if (own.array == nullptr) {
    nb::object array = make({}, type, {}, type);
    const std::optional<output_view> view = plain_memory(*this, array).view();
    if (!view) return nb::none();
    own = {array.release().ptr(), view->data};
  }
  static PyObject* const no_index = PyTuple_New(0);
  std::memcpy(own.data, item, size_of(type));
  return checked([&] { return PyObject_GetItem(own.array, no_index); });
}

void plain_library::note_write(nb::handle x) const {
  if (framework != nullptr) call_python(framework->note_write, x);
}

scratch_allocator plain_library::allocator(int gpu) const {
  return [allocate = exchange->managed_tensor_allocator, gpu](std::size_t bytes) {
    auto extent = static_cast<std::int64_t>(bytes);
    nb::dlpack::dltensor wanted{.device = {nb::device::cuda::value, gpu},
                                .ndim = 1,
                                .dtype = nb::dtype<std::uint8_t>(),
                                .shape = &extent};
    managed_tensor* made = nullptr;
    // The general path then asks again, and so raises the library's own error.
    if (allocate(&wanted, &made, nullptr, [](void*, const char*, const char*) {}) != 0)
      throw memory_error("scratch", "the array library gave no memory");
    return std::shared_ptr<void>(static_cast<std::byte*>(made->view.data) + made->view.byte_offset,
                                 [made](void*) { made->deleter(made); });
  };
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
  module.def("add_plain_library", add_library, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
             nb::arg().none());
  module.def("any_true", [](const nb::tuple& probes) { return any_true(probes); });
  nb::list names;
  for (std::size_t type = 0; type < dtype_count; ++type)
    names.append(item_type_of(static_cast<dtype>(type)).name);
  module.attr("dtype_names") = nb::tuple(names);
}

}  // namespace warpwright::python

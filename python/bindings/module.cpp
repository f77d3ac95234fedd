// `warpwright._core`: the C++ API over DLPack views. Shapes, outputs and streams are the Python
// layer's business.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <warpwright/warpwright.hpp>

#include "array.hpp"
#include "compaction.hpp"
#include "gil.hpp"
#include "indexed.hpp"
#include "names.hpp"
#include "plain_entry.hpp"
#include "plain_library.hpp"
#include "product.hpp"
#include "ranks.hpp"
#include "reduction.hpp"
#include "rows.hpp"
#include "settings.hpp"
#include "step.hpp"
#include "xla.hpp"

namespace warpwright::python {
namespace {

namespace nb = nanobind;
using std::int64_t;
using std::string_view;

/// `allocate(bytes)` gives an address, and an object that owns the memory there.
scratch_allocator allocator_of(nb::handle allocate) {
  if (allocate.is_none()) return {};
  return [allocate](std::size_t bytes) -> std::shared_ptr<void> {
    const with_gil locked;
    const nb::object given = checked([&] {
      return PyObject_CallFunction(allocate.ptr(), "K", static_cast<unsigned long long>(bytes));
    });
    auto [address, owner] = nb::cast<std::pair<std::uintptr_t, nb::object>>(given);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return {reinterpret_cast<void*>(address), [held = owner.release()](void*) {
              const with_gil locked_again;
              or_sleep_at_exit([&] { Py_DecRef(held.ptr()); });
            }};
  };
}

void bind_arrays(nb::module_& module) {
  const auto each_axis = [](int64_t (layout::*get)(int) const) {
    return [get](const array& self) {
      nb::list values;
      for (int i = 0; i < self.shape().rank(); ++i) values.append((self.shape().*get)(i));
      return nb::tuple(values);
    };
  };
  nb::class_<array>(module, "Array")
      .def(nb::init<nb::handle, bool, bool>())
      .def(nb::init<int, string_view, const std::vector<int64_t>&, const std::vector<int64_t>&>())
      .def("restrided", &array::restrided)
      .def("parts", &array::parts)
      .def_prop_ro("shape", each_axis(&layout::extent))
      .def_prop_ro("strides", each_axis(&layout::stride))
      .def_prop_ro("dtype", [](const array& self) { return self.type().name; })
      .def_prop_ro("item_bytes", [](const array& self) { return self.type().bits / 8; })
      .def_prop_ro("address",
                   [](const array& self) { return reinterpret_cast<std::uintptr_t>(self.data()); })
      .def_prop_ro("aligned", &array::aligned)
      .def_prop_ro("device", &array::device);

  const auto result_by = [](dtype (*rule)(op, dtype)) {
    return [rule](string_view operation, string_view input) {
      // A complex input gets its error from the call itself.
      const dtype type = item_type_named(input).number.value_or(dtype::f64);
      return item_type_of(rule(named("op", operation, all_ops), type)).name;
    };
  };
  module.def("result_dtype", result_by(result_dtype));
  module.def("scan_dtype", result_by(scan_dtype));
}

void bind_system(nb::module_& module) {
  nb::class_<context>(module, "Context")
      .def_static("cpu", cpu_context_of_caller)
      .def_static(
          "cuda",
          [](int device, std::uintptr_t stream, nb::handle allocate) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            return cuda_context(device, reinterpret_cast<cuda_stream>(stream),
                                allocator_of(allocate));
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::keep_alive<0, 3>())
      .def_prop_ro("threads", &context::threads)
      .def("capturing", &context::capturing)
      .def("synchronize", &context::synchronize, nb::call_guard<without_gil>());

  module.def("build", [] {
    const build_info build = this_build();
    return nb::make_tuple(build.version, build.cpu_target, build.cuda_architectures);
  });
  module.def("gpus", [] {
    nb::list found;
    for (const gpu_info& gpu : gpus())
      found.append(nb::make_tuple(gpu.index, gpu.name, gpu.compute_capability, gpu.memory_bytes));
    return found;
  });
  module.def("release_memory", release_memory, nb::call_guard<without_gil>());
  module.def("routes_of", [](const nb::callable& calls) { return routes_of([&] { calls(); }); });
  module.def("hold_other_threads", [] { exiting_thread = PyThreadState_Get(); });
}

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const argument_error& cause) {
    PyErr_SetString(PyExc_ValueError, cause.what());
  } catch (const memory_error& cause) {
    PyErr_SetString(PyExc_MemoryError, cause.what());
  }
}

}  // namespace
}  // namespace warpwright::python

NB_MODULE(_core, module) {  // NOLINT
  using namespace warpwright::python;
  nanobind::set_leak_warnings(false);  // A daemon thread's call keeps its arrays past the exit.
  nanobind::register_exception_translator(raise_in_python);
  bind_arrays(module);
  bind_system(module);
  bind_settings(module);
  bind_plain_libraries(module);
  bind_plain_entries(module);
  bind_steps(module);
  bind_xla(module);
  bind_rows(module);
  bind_products(module);
  bind_indexed(module);
  bind_reductions(module);
  bind_compaction(module);
  bind_ranks(module);
}

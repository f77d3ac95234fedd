// `warpwright._core`: the C++ API over DLPack views. Shapes, outputs and streams are the Python
// layer's business.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <array>

#include <warpwright/warpwright.hpp>

#include "array.hpp"
#include "compaction.hpp"
#include "gil.hpp"
#include "indexed.hpp"
#include "names.hpp"
#include "plain_call.hpp"
#include "product.hpp"
#include "ranks.hpp"
#include "reduction.hpp"
#include "settings.hpp"
#include "step.hpp"
#include "xla.hpp"

namespace warpwright::python {
namespace {

namespace nb = nanobind;
using std::int64_t;
using std::string_view;

/// Empty for the whole array.
using cut_argument = std::optional<cut_choice>;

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
    return held_by(std::move(owner), reinterpret_cast<void*>(address));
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

void scan_any(const context& ctx, const array& input, const cut_argument& cut, const array& output,
              string_view operation, string_view how, bool exclusive, bool reverse,
              const array* count) {
  const scan_options options{.operation = named("op", operation, all_ops),
                             .exclusive = exclusive,
                             .strategy = strategy_named(how),
                             .count = view_if(count),
                             .reverse = reverse};
  cut ? segmented_scan(ctx, input.view(), segments_of(*cut), output.view(), options)
      : scan(ctx, input.view(), output.view(), options);
}

bool is_whole(const layout& shape, int along) {
  return shape.rank() == 1 && (along == 0 || along == -1);
}

/// The whole of a scan along an axis, with no other option; see `plain_call`.
nb::object plain_scan(string_view name, int along, nb::handle x) {
  const op operation = named("op", name, all_ops);
  return plain_call(
      std::array{x},
      [&](const plain_inputs& given) {
        return std::optional(plain_result{given[0].layout, scan_dtype(operation, given[0].type)});
      },
      [&](const context& ctx, const plain_inputs& given, const output_view& output) {
        const scan_options options{.operation = operation};
        is_whole(given[0].layout, along)
            ? scan(ctx, given[0], output, options)
            : segmented_scan(ctx, given[0], axis{along}, output, options);
      },
      reach::any_device);
}

/// With `sorted_values` alone, they are indices.
void sort_any(const context& ctx, const array& keys, const array* values, const cut_argument& cut,
              const array* sorted_keys, const array* sorted_values, bool descending,
              std::pair<int, int> bits, const array* count) {
  const sort_options options{descending, bits.first, bits.second, view_if(count)};
  const array_view from = keys.view();
  if (sorted_values == nullptr) {
    cut ? segmented_sort(ctx, from, segments_of(*cut), sorted_keys->view(), options)
        : sort(ctx, from, sorted_keys->view(), options);
  } else if (values == nullptr) {
    cut ? segmented_argsort(ctx, from, segments_of(*cut), sorted_values->view(), options)
        : argsort(ctx, from, sorted_values->view(), options);
  } else {
    const auto given = values->values<values_view>();
    const auto moved = sorted_values->values<values_output>();
    cut ? segmented_sort_pairs(ctx, from, given, segments_of(*cut), sorted_keys->view(), moved,
                               options)
        : sort_pairs(ctx, from, given, sorted_keys->view(), moved, options);
  }
}

/// The whole of a `sort` or an `argsort` along an axis; see `plain_call`.
nb::object plain_sort(bool gives_indices, int along, bool descending, nb::handle x) {
  return plain_call(
      std::array{x},
      [&](const plain_inputs& given) {
        return std::optional(
            plain_result{given[0].layout, gives_indices ? dtype::i64 : given[0].type});
      },
      [&](const context& ctx, const plain_inputs& given, const output_view& output) {
        const sort_options options{.descending = descending};
        if (is_whole(given[0].layout, along))
          return gives_indices ? argsort(ctx, given[0], output, options)
                               : sort(ctx, given[0], output, options);
        gives_indices ? segmented_argsort(ctx, given[0], axis{along}, output, options)
                      : segmented_sort(ctx, given[0], axis{along}, output, options);
      },
      reach::any_device);
}

void bind_operations(nb::module_& module) {
  const auto given = nb::arg();
  const auto optional = nb::arg().none();
  def_step(module, "scan", scan_any);
  module.def("plain_scan", plain_scan, given, given, optional);
  def_step(module, "sort", sort_any);
  def_step(
      module, "zero_uncovered",
      +[](const context& ctx, const array& output, const array& bounds, bool are_offsets) {
        (are_offsets ? zero_outside : zero_past)(ctx, output.values<values_output>(),
                                                 bounds.view());
      });
  def_step(
      module, "gemm",
      +[](const context& ctx, const array& a, const array& b, const array& c, double alpha,
          double beta, string_view mode, const array* bias, const array* offsets) {
        gemm_options options{
            .alpha = alpha, .beta = beta, .precision = named("precision", mode, all_precisions)};
        if (bias != nullptr) options.bias = bias->view();
        if (offsets == nullptr) return multiply(ctx, a.view(), b.view(), c.view(), options);
        grouped_gemm(ctx, a.view(), b.view(), offsets->view(), c.view(), options);
      });
  module.def("plain_sort", plain_sort, given, given, given, optional);
  module.def("plain_matmul", plain_matmul, optional, optional, optional);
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
  bind_steps(module);
  bind_xla(module);
  bind_operations(module);
  bind_indexed(module);
  bind_reductions(module);
  bind_compaction(module);
  bind_ranks(module);
}

// `warpwright._core`: the C++ API over DLPack views. Shapes, outputs and streams are the Python
// layer's business.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

#include <warpwright/warpwright.hpp>

#include "array.hpp"
#include "gil.hpp"
#include "plain_call.hpp"
#include "product.hpp"
#include "reduction.hpp"

namespace warpwright::python {
namespace {

namespace nb = nanobind;
using std::int64_t;
using std::string_view;

/// An axis, offsets, or neither for the whole array.
using cut_argument = std::optional<std::variant<int, const array*>>;
/// The same, or several axes.
using slices_argument = std::optional<std::variant<int, const array*, std::vector<int>>>;
using fill_argument = std::optional<std::variant<int64_t, std::uint64_t, double>>;

template <class Values>
auto named(string_view argument, string_view wanted, const Values& values) {
  std::string known;
  for (const auto value : values) {
    if (name(value) == wanted) return value;
  }
  for (const auto value : values) known.append(known.empty() ? "" : ", ").append(name(value));
  throw argument_error(argument, "'" + std::string(wanted) + "' is not one of " + known);
}

strategy strategy_named(string_view wanted) {
  std::array<strategy, generic_strategies.size() + tensor_core_strategies.size()> all{};
  std::ranges::copy(tensor_core_strategies, std::ranges::copy(generic_strategies, all.begin()).out);
  return named("strategy", wanted, all);
}

segments segments_of(const std::variant<int, const array*>& cut) {
  if (const int* along = std::get_if<int>(&cut)) return axis{*along};
  return std::get<const array*>(cut)->view();
}

std::optional<array_view> view_if(const array* given) {
  return given != nullptr ? std::optional<array_view>(given->view()) : std::nullopt;
}

/// `allocate(bytes)` gives an address, and an object that owns the memory there.
scratch_allocator allocator_of(nb::handle allocate) {
  if (allocate.is_none()) return {};
  return [allocate](std::size_t bytes) -> std::shared_ptr<void> {
    const with_gil locked;
    const nb::object given = nb::steal(or_sleep_at_exit([&] {
      return PyObject_CallFunction(allocate.ptr(), "K", static_cast<unsigned long long>(bytes));
    }));
    if (!given.is_valid()) throw nb::python_error();
    auto [address, owner] = nb::cast<std::pair<std::uintptr_t, nb::object>>(given);
    return {reinterpret_cast<void*>(address),  // NOLINT(performance-no-int-to-ptr)
            [held = owner.release()](void*) {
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
      .def("restrided", &array::restrided)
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
  nb::class_<tuning>(module, "Tuning").def_static("load", &tuning::load);
  nb::class_<context>(module, "Context")
      .def_static("cpu", [](int threads) { return context::cpu({.threads = threads}); })
      .def_static(
          "cuda",
          [](int device, std::uintptr_t stream, nb::handle allocate, std::optional<tuning> tuned) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            auto* const handle = reinterpret_cast<cuda_stream>(stream);
            return context::cuda({.device = device,
                                  .stream = handle,
                                  .allocator = allocator_of(allocate),
                                  .tuning = std::move(tuned)});
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::keep_alive<0, 3>())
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
  module.attr("sum_state_words") = sum_state_words;
}

void reduce_any(const context& ctx, const array& input, const slices_argument& cut,
                const array& output, string_view operation, string_view how, int64_t ddof,
                const fill_argument& fill) {
  const op chosen = named("op", operation, all_ops);
  if (!cut)
    return reduce(ctx, input.view(), output.view(), chosen,
                  {.strategy = strategy_named(how), .ddof = ddof});
  segmented_options options{.strategy = strategy_named(how), .ddof = ddof};
  if (fill) options.fill = std::visit([](auto value) -> long double { return value; }, *fill);
  std::visit(
      [&]<class Cut>(const Cut& given) {
        if constexpr (std::is_same_v<Cut, std::vector<int>>) {
          segmented_reduce(ctx, input.view(), axes(given), output.view(), chosen, options);
        } else {
          segmented_reduce(ctx, input.view(), segments_of(given), output.view(), chosen, options);
        }
      },
      *cut);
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

/// The whole of a scan along an axis, with no other option; see `plain_call`.
nb::object plain_scan(nb::handle get_context, string_view name, int along, nb::handle x,
                      nb::handle /*again*/, nb::handle empty, nb::handle like, nb::handle share) {
  const op operation = named("op", name, all_ops);
  using inputs = std::vector<array_view>;
  return plain_call{get_context, empty, like, share}.on(
      std::array{x},
      [&](const inputs& given) {
        return std::optional(plain_result{given[0].layout, scan_dtype(operation, given[0].type)});
      },
      [&](const context& ctx, const inputs& given, const output_view& output) {
        const scan_options options{.operation = operation};
        const bool is_whole = given[0].layout.rank() == 1 && (along == 0 || along == -1);
        is_whole ? scan(ctx, given[0], output, options)
                 : segmented_scan(ctx, given[0], axis{along}, output, options);
      });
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

void bind_operations(nb::module_& module) {
  // A null pointer or an empty optional stands for None.
  const nb::call_guard<without_gil> unlocked;
  const auto given = nb::arg();
  const auto optional = nb::arg().none();
  module.def("reduce", reduce_any, given, given, optional, given, given, given, given, optional,
             unlocked);
  module.def(
      "plain_reduce",
      [](nb::handle get_context, string_view name, nb::handle along, bool keepdims, int64_t ddof,
         nb::handle x, nb::handle offsets, nb::handle empty, nb::handle like, nb::handle share) {
        return plain_reduce({get_context, empty, like, share},
                            {named("op", name, all_ops), along, keepdims, ddof}, x, offsets);
      },
      given, given, optional, given, given, given, given, given, given, optional);
  module.def("scan", scan_any, given, given, optional, given, given, given, given, given, optional,
             unlocked);
  module.def("plain_scan", plain_scan, given, given, given, given, given, given, given, optional);
  module.def("sort", sort_any, given, given, optional, optional, optional, optional, given, given,
             optional, unlocked);
  module.def(
      "zero_uncovered",
      [](const context& ctx, const array& output, const array& bounds, bool are_offsets) {
        (are_offsets ? zero_outside : zero_past)(ctx, output.values<values_output>(),
                                                 bounds.view());
      },
      unlocked);
  module.def(
      "gemm",
      [](const context& ctx, const array& a, const array& b, const array& c, double alpha,
         double beta, string_view mode, const array* bias, const array* offsets) {
        gemm_options options{
            .alpha = alpha, .beta = beta, .precision = named("precision", mode, all_precisions)};
        if (bias != nullptr) options.bias = bias->view();
        if (offsets == nullptr) return multiply(ctx, a.view(), b.view(), c.view(), options);
        grouped_gemm(ctx, a.view(), b.view(), offsets->view(), c.view(), options);
      },
      given, given, given, given, given, given, given, optional, optional, unlocked);
  module.def("plain_matmul", plain_matmul, given, given, given, given, given, optional);
  module.def(
      "sum_state",
      [](const context& ctx, const array& input, const array& state, bool adds) {
        (adds ? accumulate : sum_state)(ctx, input.view(), state.view());
      },
      unlocked);
  module.def(
      "round_state",
      [](const context& ctx, const array& state, const array& output, bool mean) {
        (mean ? round_mean : round_sum)(ctx, state.view(), output.view());
      },
      unlocked);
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
  bind_operations(module);
}

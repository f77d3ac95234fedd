#include "settings.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "gil.hpp"

namespace warpwright::python {
namespace {

namespace nb = nanobind;

std::atomic<int> cpu_threads = 0;
std::atomic<unsigned> tunings_set = 0;

struct chosen_tuning {
  std::mutex guard;
  std::optional<tuning> value;
};

/// It is never destroyed, since a daemon thread may be in a call when the process exits.
chosen_tuning& the_tuning() {
  static auto* const chosen = new chosen_tuning;
  return *chosen;
}

}  // namespace

context cpu_context() { return context::cpu({.threads = cpu_threads}); }

context cpu_context_of_caller() {
  // PyTorch hands its limit to a new thread's OpenMP only when that thread asks for it.
  const nb::handle torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  const nb::object ask = torch ? nb::getattr(torch, "get_num_threads", nb::none()) : nb::none();
  if (!ask.is_none()) checked([&] { return PyObject_CallNoArgs(ask.ptr()); });
  return cpu_context();
}

context cuda_context(int device, cuda_stream stream, scratch_allocator allocator) {
  cuda_options options{.device = device, .stream = stream, .allocator = std::move(allocator)};
  {
    const std::scoped_lock lock(the_tuning().guard);
    options.tuning = the_tuning().value;
  }
  return context::cuda(options);
}

unsigned tuning_version() { return tunings_set; }

void bind_settings(nb::module_& module) {
  module.def("set_cpu_threads", [](int threads) {
    context::cpu({.threads = threads});  // It refuses a bad number.
    cpu_threads = threads;
  });
  module.def(
      "set_tuning",
      [](const std::optional<std::string>& path) {
        std::optional<tuning> loaded;
        if (path) loaded = tuning::load(*path);
        const std::scoped_lock lock(the_tuning().guard);
        the_tuning().value = std::move(loaded);
        ++tunings_set;
      },
      nb::arg().none());
}

}  // namespace warpwright::python

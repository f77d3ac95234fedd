#pragma once

#include <nanobind/nanobind.h>

namespace warpwright::python {

/// The reductions, their states, and softmax.
void bind_reductions(nanobind::module_& module);

}  // namespace warpwright::python

#pragma once

#include <nanobind/nanobind.h>

namespace warpwright::python {

void bind_products(nanobind::module_& module);

}  // namespace warpwright::python

#pragma once

#include <nanobind/nanobind.h>

namespace warpwright::python {

/// Scans and sorts, which work along each row or segment and keep its length.
void bind_rows(nanobind::module_& module);

}  // namespace warpwright::python

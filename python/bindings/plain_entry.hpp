#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <string>
#include <vector>

#include "plain_arguments.hpp"

// How a call of a public function reaches its plain form, with no Python code on the way.

namespace warpwright::python {

/// Gives what the public function returns, or None to leave the call to the general path.
using plain_form = std::function<nanobind::object(const plain_arguments&)>;

/// A call is not offered to `form` if a parameter that is not `understood` differs from its
/// default.
void add_plain_form(const std::string& function, std::vector<parameter> understood,
                    plain_form form);

void bind_plain_entries(nanobind::module_& module);

}  // namespace warpwright::python

#pragma once

#include <nanobind/nanobind.h>

#include <warpwright/context.hpp>

// What `set_cpu_threads` and `set_tuning` have chosen. JAX's threads read it without the GIL.

namespace warpwright::python {

context cpu_context();
/// For a thread that holds the GIL. It also follows `torch.set_num_threads`.
context cpu_context_of_caller();
context cuda_context(int device, cuda_stream stream, scratch_allocator allocator);
/// It changes whenever `cuda_context` would give a context another tuning.
unsigned tuning_version();

void bind_settings(nanobind::module_& module);

}  // namespace warpwright::python

#pragma once

#include <nanobind/nanobind.h>

#include <warpwright/gemm.hpp>

namespace warpwright::python {

/// `gemm`, where `a` and `b` may be vectors, and `c` then lacks an axis, as in `numpy.matmul`.
void multiply(const context& ctx, array_view a, array_view b, output_view c,
              const gemm_options& options);

/// The whole of `matmul` with no options, for two arrays on the CPU. The result comes from
/// `empty(shape, like)`. If `share` is None, all three arrays give their memory as Python buffers.
/// Otherwise `a` and `b` are DLPack capsules, and `share(result)` gives one. Returns None for
/// whatever it cannot take, so that the general path can copy it or say what is wrong.
nanobind::object plain_matmul(nanobind::handle get_context, nanobind::handle a, nanobind::handle b,
                              nanobind::handle empty, nanobind::handle like,
                              nanobind::handle share);

}  // namespace warpwright::python

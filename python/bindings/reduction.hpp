#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>

#include <warpwright/reduce.hpp>

#include "plain_call.hpp"

namespace warpwright::python {

struct plain_reduction {
  op operation;
  /// None, an int, or a tuple of ints.
  nanobind::handle axis;
  bool keepdims;
  std::int64_t ddof;
};

/// The whole of a reduction along axes, or by offsets unless `offsets` is `x`; see `plain_call`.
nanobind::object plain_reduce(const plain_call& call, const plain_reduction& wanted,
                              nanobind::handle x, nanobind::handle offsets);

}  // namespace warpwright::python

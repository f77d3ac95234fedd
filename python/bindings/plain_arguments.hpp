#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "plain_library.hpp"

namespace warpwright::python {

/// The public functions' parameters that some plain call understands.
enum class parameter : std::uint8_t {
  // clang-format off
  a, alpha, axis, b, beta, bias, c, check, ddof, descending, destination, dtype, exclusive, fill,
  groups, index, k, keepdims, keys, largest, mask, offsets, out, precision, q, reverse, side,
  skip_nan, table, take, top_k, top_p, u, values, weights, where, x
  // clang-format on
};

inline constexpr auto parameter_names = std::to_array<std::string_view>(
    {"a",    "alpha",      "axis",        "b",        "beta",      "bias",    "c",      "check",
     "ddof", "descending", "destination", "dtype",    "exclusive", "fill",    "groups", "index",
     "k",    "keepdims",   "keys",        "largest",  "mask",      "offsets", "out",    "precision",
     "q",    "reverse",    "side",        "skip_nan", "table",     "take",    "top_k",  "top_p",
     "u",    "values",     "weights",     "where",    "x"});
static_assert(parameter_names.size() == static_cast<std::size_t>(parameter::x) + 1);

/// Thrown to leave a call to the general path.
struct not_plain {};

/// One call's arguments, with the defaults filled in. A parameter that the function lacks is None.
/// The readers take only Python's own types, and throw `not_plain` for any other.
struct plain_arguments {
  /// The `Operation` that describes the function.
  nanobind::handle operation;
  /// The first argument's library.
  const plain_library* library = nullptr;
  std::array<PyObject*, parameter_names.size()> values{};

  nanobind::handle operator[](parameter which) const {
    return values[static_cast<std::size_t>(which)];
  }
  bool has(parameter which) const { return !(*this)[which].is_none(); }
  bool is_int(parameter which) const { return PyLong_CheckExact((*this)[which].ptr()) != 0; }
  bool is_float(parameter which) const { return PyFloat_CheckExact((*this)[which].ptr()) != 0; }

  /// Whether the call writes into one of the caller's arrays.
  bool writes() const {
    return has(parameter::out) || has(parameter::destination) || has(parameter::c);
  }

  /// None is false.
  bool flag(parameter which) const;
  std::int64_t whole(parameter which) const;
  /// It takes an int too.
  double real(parameter which) const;
  std::string_view text(parameter which) const;
  /// The `axis`, which is not yet known to exist in any array.
  int one_axis() const;
  /// The `dtype`, or `usual` if that is None.
  dtype result_type(dtype usual) const;
};

}  // namespace warpwright::python

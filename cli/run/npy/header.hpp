#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <warpwright/dtype.hpp>

namespace warpwright::cli::npy {

/// What the text at the head of a .npy file says.
struct header {
  dtype type = dtype::f64;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<std::int64_t> shape;
};

/// Throws `usage_error` with the cause.
header parse_header(std::string_view text);

/// The dictionary for little-endian items in C order, without padding. Throws `usage_error` for
/// bf16, which the format lacks.
std::string format_header(dtype type, const std::vector<std::int64_t>& shape);

}  // namespace warpwright::cli::npy

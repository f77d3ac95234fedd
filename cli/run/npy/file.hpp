#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "reference/dense_array.hpp"

namespace warpwright::cli::npy {

/// A NumPy array, in row-major order and this machine's byte order.
struct array {
  reference::dense_array items;
  std::vector<std::int64_t> shape;
};

/// Reads versions 1 to 3 of the format, or an .npz archive of one such file. Throws `usage_error`,
/// naming the file and the cause.
array load(const std::filesystem::path& path);

/// Replaces the file whole, or throws and leaves it as it was.
void save(const std::filesystem::path& path, const array& data);

}  // namespace warpwright::cli::npy

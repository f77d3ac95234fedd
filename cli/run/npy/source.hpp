#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>

namespace warpwright::cli::npy {

/// The bytes of one .npy file, in order.
struct source {
  /// All that it holds.
  std::int64_t bytes;
  /// Gives the count that it read, which is short only at the end.
  std::function<std::size_t(char* to, std::size_t count)> read;
};

/// Opens a .npy file, or the one file in an .npz archive. Throws `usage_error` or
/// `std::system_error`.
source open_source(const std::filesystem::path& path);

}  // namespace warpwright::cli::npy

#pragma once

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <span>

namespace warpwright::cli {

/// Makes `parts`, joined, the file's contents; or throws, and leaves the file as it was.
void replace_file(const std::filesystem::path& path,
                  std::initializer_list<std::span<const std::byte>> parts);

/// Throws `usage_error` if `replace_file` would refuse the path, so that long work can ask first.
void check_replaceable(const std::filesystem::path& path);

}  // namespace warpwright::cli

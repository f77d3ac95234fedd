#include "cli/replace_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <system_error>

#include "cli/usage_error.hpp"

namespace warpwright::cli {
namespace {

namespace fs = std::filesystem;

using file_handle = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

void check_errno(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

/// A path that cannot be opened is the user's mistake; a write that fails is a failed run.
[[noreturn]] void refuse(const fs::path& path, int cause) {
  throw usage_error(
      fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(cause)));
}

file_handle open_for(const fs::path& wanted, const fs::path& path, const char* mode) {
  file_handle file(std::fopen(path.c_str(), mode), std::fclose);
  if (!file) refuse(wanted, errno);
  return file;
}

/// The file that a path names, whether or not it exists yet. A link keeps pointing at that file.
/// `fs::status` must have succeeded, which rules out a loop of links.
fs::path behind_links(fs::path path) {
  while (fs::is_symlink(path)) path = path.parent_path() / fs::read_symlink(path);
  return fs::absolute(path);
}

void write_all(std::FILE* file, std::initializer_list<std::span<const std::byte>> parts) {
  for (const auto part : parts)
    check_errno(std::fwrite(part.data(), 1, part.size(), file) == part.size());
  check_errno(std::fflush(file) == 0);
}

}  // namespace

void replace_file(const fs::path& path, std::initializer_list<std::span<const std::byte>> parts) {
  fs::path temporary;
  try {
    const fs::file_status old = fs::status(path);
    if (fs::exists(old)) {
      // Opening refuses a read-only file. A device or pipe takes the bytes and is never replaced.
      const file_handle existing = open_for(path, path, "ab");
      if (!fs::is_regular_file(old)) return write_all(existing.get(), parts);
    }
    const fs::path target = behind_links(path);
    const fs::path beside =
        target.parent_path() / fmt::format(".warpwright-{:x}", std::random_device()());
    const file_handle file = open_for(path, beside, "wbx");
    temporary = beside;
    if (fs::exists(old)) fs::permissions(temporary, old.permissions());
    write_all(file.get(), parts);
    check_errno(fsync(fileno(file.get())) == 0);
    fs::rename(temporary, target);
  } catch (const std::system_error& cause) {
    std::error_code ignored;
    fs::remove(temporary, ignored);
    throw std::runtime_error(
        fmt::format("cannot write {}: {}", path.string(), cause.code().message()));
  }
}

void check_replaceable(const fs::path& path) {
  std::error_code cause;
  const fs::file_status old = fs::status(path, cause);
  if (path.empty() || !fs::status_known(old)) refuse(path, cause.value());
  if (fs::is_directory(old)) refuse(path, EISDIR);
  if (fs::exists(old)) {
    // Nothing is opened, since a pipe's reader would take the closing for the end.
    if (access(path.c_str(), W_OK) != 0) refuse(path, errno);
    if (!fs::is_regular_file(old)) return;
  }
  const fs::path directory = behind_links(path).parent_path() / ".";
  if (access(directory.c_str(), W_OK) != 0) refuse(path, errno);
}

}  // namespace warpwright::cli

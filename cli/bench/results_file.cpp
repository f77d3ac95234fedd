#include "cli/bench/results_file.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <cerrno>
#include <fstream>
#include <iterator>
#include <system_error>

#include "cli/replace_file.hpp"

namespace warpwright::cli::bench {
namespace {

constexpr std::string_view flag_name = "--benchmark_out=";

std::string path_of(std::FILE* file) { return fmt::format("/proc/self/fd/{}", fileno(file)); }

}  // namespace

results_file::results_file(std::vector<std::string>& flags) {
  for (const std::string& flag : flags) {
    if (flag.starts_with(flag_name)) path_ = flag.substr(flag_name.size());
  }
  if (path_.empty()) return;
  check_replaceable(path_);
  temporary_.reset(fdopen(memfd_create("results", MFD_CLOEXEC), "r"));  // No full disk can fail it.
  if (!temporary_) throw std::system_error(errno, std::generic_category(), "--benchmark_out");
  flags.push_back(std::string(flag_name) + path_of(temporary_.get()));  // The last one counts.
}

void results_file::save() const {
  if (!temporary_) return;
  std::ifstream written(path_of(temporary_.get()), std::ios::binary);
  const std::string text(std::istreambuf_iterator<char>(written), {});
  replace_file(path_, {std::as_bytes(std::span(text))});
}

}  // namespace warpwright::cli::bench

// Any bytes are either refused by name, or read as an array that the file has room for.

#include <sys/mman.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "cli/run/npy/file.hpp"
#include "cli/usage_error.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  namespace cli = warpwright::cli;
  static const std::string path = "/proc/self/fd/" + std::to_string(memfd_create("npy", 0));
  std::ofstream(path, std::ios::binary).write(data, static_cast<std::streamsize>(size));
  try {
    const cli::npy::array read = cli::npy::load(path);
    std::size_t count = 1;
    for (const std::int64_t extent : read.shape) count *= extent;
    if (count * size_of(read.items.type()) != read.items.bytes().size() ||
        read.items.bytes().size() > size)
      std::abort();
  } catch (const cli::usage_error& cause) {
    if (std::string_view(cause.what()).find(path) == std::string_view::npos) std::abort();
  }
  return 0;
}

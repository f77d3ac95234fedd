// Any bytes are either refused, or read as a tuning that is written and read back alike.

#include <warpwright/tuning.hpp>

#include <cstdlib>

#include <warpwright/error.hpp>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  std::string written;
  try {
    written = warpwright::tuning::parse({data, size}).json();
  } catch (const warpwright::argument_error&) {
    return 0;
  }
  if (warpwright::tuning::parse(written).json() != written) std::abort();
  return 0;
}

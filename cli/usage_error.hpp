#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace warpwright::cli {

/// Bad usage or bad input, which ends the command with status 2.
class usage_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Text from a file or an argument, made safe for a terminal.
inline std::string printable(std::string_view text) {
  std::string safe;
  for (const char each : text) {
    const auto byte = static_cast<unsigned char>(each);
    safe += byte < ' ' || byte == 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, each);
  }
  return safe;
}

}  // namespace warpwright::cli

#pragma once

#include <optional>
#include <span>
#include <string_view>

#include <warpwright/tuning.hpp>

// The migration of tuning files. No setting changes a result, so whatever a release has retired is
// skipped, and the built-in value serves in its place.

namespace warpwright::detail {

/// A setting, or one choice of a setting, that an earlier release had.
struct retired_setting {
  std::string_view name;
  /// Left out, the whole setting is retired.
  std::optional<int> choice;
};

std::span<const retired_setting> retired_settings();
bool is_retired(std::span<const retired_setting> retired, std::string_view name, int value);

tuning parse_tuning(std::string_view json, std::span<const retired_setting> retired);

}  // namespace warpwright::detail

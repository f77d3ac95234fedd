// A tuning as JSON. docs/command.md describes the format.

#include "core/tuning_file.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>

#include "core/text.hpp"

namespace warpwright {
namespace {

constexpr std::string_view format_name = "warpwright-tuning";
constexpr int format_version = 1;
constexpr std::size_t max_bytes = 65536;

template <class... Parts>
[[noreturn]] void refuse(const Parts&... cause) {
  throw argument_error("tuning", detail::text(cause...));
}

const nlohmann::json& member(const nlohmann::json& file, const char* name,
                             std::string_view wanted_type) {
  const auto found = file.find(name);
  if (found == file.end()) refuse("'", name, "' is missing");
  if (found->type_name() != wanted_type)
    refuse("'", name, "' has type ", found->type_name(), "; it must have type ", wanted_type);
  return *found;
}

int whole_number(std::string_view name, const nlohmann::json& value) {
  const double number = value.is_number() ? value.get<double>() : NAN;
  if (number != std::trunc(number) || std::abs(number) > 1e9)
    refuse("'", name, "' must be a whole number, of up to 9 digits");
  return static_cast<int>(number);
}

}  // namespace

bool detail::is_retired(std::span<const retired_setting> retired, std::string_view name,
                        int value) {
  return std::ranges::any_of(retired, [&](const retired_setting& each) {
    return each.name == name && each.choice.value_or(value) == value;
  });
}

tuning detail::parse_tuning(std::string_view json, std::span<const retired_setting> retired) {
  if (json.size() > max_bytes) refuse("it is longer than the limit of ", max_bytes, " bytes");
  nlohmann::json file;
  try {
    file = nlohmann::json::parse(json);
  } catch (const nlohmann::json::exception& cause) {
    const std::string_view message = cause.what();
    refuse("it is not JSON:", message.substr(message.find(']') + 1));
  }
  if (!file.contains("format") || file["format"] != format_name)
    refuse("it is not a tuning file, whose 'format' is '", format_name, "'");
  const int version = whole_number("version", member(file, "version", "number"));
  if (version != format_version)
    refuse("its version is ", version, ", and this release reads version ", format_version);

  tuning read(member(file, "gpu", "string").get<std::string>());
  for (const auto& [name, given] : member(file, "settings", "object").items()) {
    const int value = whole_number(name, given);
    if (!is_retired(retired, name, value)) read.set(name, value);
  }
  return read;
}

tuning tuning::parse(std::string_view json) {
  return detail::parse_tuning(json, detail::retired_settings());
}

tuning tuning::load(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string json(max_bytes + 1, '\0');
  file.read(json.data(), std::ssize(json));
  if (!file && !file.eof())
    refuse("cannot read ", path, ": ", std::generic_category().message(errno));
  json.resize(file.gcount());
  try {
    return parse(json);
  } catch (const argument_error& cause) {
    const std::string_view message = cause.what();
    refuse(path, message.substr(message.find(':')));
  }
}

std::string tuning::json() const {
  nlohmann::ordered_json file{{"format", format_name}, {"version", format_version}, {"gpu", gpu_}};
  for (const tuning_setting& each : tuning_settings())
    file["settings"][std::string(each.name)] = get(each.name);
  return file.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace warpwright

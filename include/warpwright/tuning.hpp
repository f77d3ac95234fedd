#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <warpwright/detail/core/api.hpp>
#include <warpwright/detail/core/launch_tables.hpp>

namespace warpwright {

/// One choice in how GPU work is launched.
struct tuning_setting {
  /// The family of operations and the quantity that is set, such as "reduce.threads".
  std::string_view name;
  /// In rising order.
  std::vector<int> choices;
};

WARPWRIGHT_API std::span<const tuning_setting> tuning_settings();

/// A value for every setting, for one model of GPU. No value changes a bit of any result.
class tuning {
 public:
  /// The built-in values, for the GPU whose `gpu_info::name` is `gpu`.
  WARPWRIGHT_API explicit tuning(std::string gpu);

  /// `load` and `parse` read the text that `json()` writes. If the text is damaged, they throw
  /// `argument_error` with the cause.
  WARPWRIGHT_API static tuning load(const std::string& path);
  WARPWRIGHT_API static tuning parse(std::string_view json);
  WARPWRIGHT_API std::string json() const;

  const std::string& gpu() const { return gpu_; }
  WARPWRIGHT_API int get(std::string_view setting) const;
  /// `value` must be one of the setting's choices.
  WARPWRIGHT_API void set(std::string_view setting, int value);

  /// For the library's own use.
  const detail::launch_tables& tables() const { return tables_; }

 private:
  std::string gpu_;
  detail::launch_tables tables_;
};

}  // namespace warpwright

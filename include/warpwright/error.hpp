#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <warpwright/detail/core/api.hpp>

namespace warpwright {

/// The base of everything that the library throws. `what()` reads "operation: cause".
class WARPWRIGHT_API error : public std::runtime_error {
 public:
  error(std::string_view operation, std::string_view cause)
      : std::runtime_error(std::string(operation).append(": ").append(cause)) {}
};

/// A bad argument. Nothing has been written.
class WARPWRIGHT_API argument_error : public error {
 public:
  using error::error;
};

/// Memory ran out. The context stays usable.
class WARPWRIGHT_API memory_error : public error {
 public:
  using error::error;
};

/// The GPU is missing, or CUDA reported a failure.
class WARPWRIGHT_API device_error : public error {
 public:
  using error::error;
};

}  // namespace warpwright

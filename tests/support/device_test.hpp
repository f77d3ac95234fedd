#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include <warpwright/warpwright.hpp>

namespace warpwright::testing {

/// Skips the test where there is no GPU, or fails it if `WARPWRIGHT_REQUIRE_GPU` is set.
inline void require_gpu() {
  if (!gpus().empty()) return;
  ASSERT_EQ(std::getenv("WARPWRIGHT_REQUIRE_GPU"), nullptr) << "no GPU was found";
  GTEST_SKIP() << "no GPU was found";
}

class gpu_test : public ::testing::Test {
 protected:
  void SetUp() override { require_gpu(); }
};

/// A suite that runs once on each back end.
class device_test : public ::testing::TestWithParam<device_kind> {
 protected:
  void SetUp() override {
    if (on_gpu()) require_gpu();
  }

  static bool on_gpu() { return GetParam() == device_kind::cuda; }

  static context ctx(const std::optional<scratch_buffer>& scratch = std::nullopt) {
    return on_gpu() ? context::cuda({.scratch = scratch}) : context::cpu({.scratch = scratch});
  }
};

inline std::string device_name(const ::testing::TestParamInfo<device_kind>& info) {
  return info.param == device_kind::cpu ? "cpu" : "gpu";
}

/// Succeeds if `call` throws an `Error` whose message holds `words`.
template <class Error = argument_error, class Call>
::testing::AssertionResult refuses(std::string_view words, const Call& call) {
  try {
    call();
  } catch (const Error& cause) {
    if (std::string_view(cause.what()).find(words) != std::string_view::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << "the message is: " << cause.what();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace warpwright::testing

#define WARPWRIGHT_ON_EACH_DEVICE(suite)                                                    \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values(device_kind::cpu, device_kind::cuda), \
                           device_name)

/// Declares a suite that needs nothing more than `device_test`.
#define WARPWRIGHT_DEVICE_SUITE(suite) \
  typedef device_test suite;           \
  WARPWRIGHT_ON_EACH_DEVICE(suite)

#pragma once

#include <gtest/gtest.h>

#include "tests/golden/cases.hpp"

namespace warpwright::testing {

/// Whether every operation gives its recorded bits on this context.
inline ::testing::AssertionResult has_golden_hashes(const context& ctx) {
  const std::string changes = golden::differences(
      golden::compute(ctx), golden::load(WARPWRIGHT_TESTS_DIR "/golden/hashes.txt"));
  return changes.empty() ? ::testing::AssertionSuccess() : ::testing::AssertionFailure() << changes;
}

}  // namespace warpwright::testing

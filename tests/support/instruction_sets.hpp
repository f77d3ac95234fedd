#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdint>

#include <warpwright/warpwright.hpp>

namespace warpwright::testing {

/// Calls `check()` with the CPU back end held to each instruction set that this CPU has.
template <class Check>
void for_each_instruction_set(Check check) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_EQ(this_build().cpu_target, hwy::TargetName(target));
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace warpwright::testing

#pragma once

#include <functional>

#include "core/cpu/thread_limit.hpp"

namespace warpwright::detail {

/// Calls `work` on this thread, and at the same time on up to `helpers` threads on `cpus`. Helpers
/// may be late or absent, so `work` takes from a shared queue until that is empty. It must not
/// throw. The call returns when every thread that began `work` has finished it.
void run_with_helpers(int helpers, const cpu_mask& cpus, const std::function<void()>& work);

}  // namespace warpwright::detail

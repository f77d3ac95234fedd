#pragma once

#include <sched.h>

#include <array>

namespace warpwright::detail {

/// An affinity mask with room for 8192 CPUs, the most that Linux supports.
struct cpu_mask {
  std::array<cpu_set_t, 8> sets{};

  int count() const { return CPU_COUNT_S(sizeof(sets), sets.data()); }
  bool operator==(const cpu_mask& other) const {
    return CPU_EQUAL_S(sizeof(sets), sets.data(), other.sets.data());
  }
};

/// What the program allows a call from this thread, as of now.
struct thread_limit {
  /// Where the call's threads may run.
  cpu_mask cpus;
  /// The least of the CPUs' count and OpenMP's limit. PyTorch sets its own limit through OpenMP.
  int threads = 1;
};

thread_limit current_thread_limit();

}  // namespace warpwright::detail

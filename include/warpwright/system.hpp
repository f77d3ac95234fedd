#pragma once

#include <cstddef>
#include <string>
#include <vector>
#include <warpwright/detail/core/api.hpp>

namespace warpwright {

/// What this build of the library holds.
struct build_info {
  std::string version;
  /// The CPU instruction sets compiled in, best first, and the one that this CPU runs.
  std::vector<std::string> cpu_targets;
  std::string cpu_target;
  /// As in `CMAKE_CUDA_ARCHITECTURES`; empty in a build without CUDA.
  std::string cuda_architectures;
};

struct gpu_info {
  int index = 0;
  std::string name;
  /// 90 for compute capability 9.0.
  int compute_capability = 0;
  int multiprocessors = 0;
  std::size_t memory_bytes = 0;
  std::size_t l2_bytes = 0;
};

WARPWRIGHT_API build_info this_build();

/// The GPUs that the library can run on: none without a driver, or in a build without CUDA.
WARPWRIGHT_API std::vector<gpu_info> gpus();

}  // namespace warpwright

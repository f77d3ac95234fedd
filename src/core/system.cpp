#include <warpwright/system.hpp>

#include <hwy/targets.h>

#include "core/backend.hpp"

namespace warpwright {

build_info this_build() {
  build_info build;
  build.version = WARPWRIGHT_VERSION;
  build.cuda_architectures = WARPWRIGHT_CUDA_ARCHITECTURES;
  // Highway gives its better targets the lower bits.
  for (std::int64_t targets = HWY_TARGETS; targets != 0; targets &= targets - 1) {
    build.cpu_targets.emplace_back(hwy::TargetName(targets & -targets));
  }
  build.cpu_target = hwy::TargetName(hwy::SupportedAndGeneratedTargets().front());
  return build;
}

std::vector<gpu_info> gpus() {
  if constexpr (detail::with_cuda) {
    return detail::list_gpus();
  } else {
    return {};
  }
}

}  // namespace warpwright

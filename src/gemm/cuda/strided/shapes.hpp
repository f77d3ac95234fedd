#pragma once

#include <functional>

#include "gemm/cuda/strided/plan.hpp"
#include "gemm/cuda/tuning.hpp"

namespace warpwright::detail::gemm::gpu {

/// Calls `visit` on the shapes of the strided kernel that are worth an estimate. Without split-K
/// there is always one.
void for_each_strided_shape(const gemm_job& job, bool hopper, const device_facts& device,
                            const std::function<void(const strided_shape&)>& visit);

double strided_cycles(const gemm_job& given, const strided_shape& shape,
                      const device_facts& device);

}  // namespace warpwright::detail::gemm::gpu

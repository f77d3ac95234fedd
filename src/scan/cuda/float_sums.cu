#include <warpwright/detail/scan/launch.cuh>

#include "scan/call.hpp"
#include "scan/cuda/float_kernels.cuh"

namespace warpwright::detail::scan::gpu {

void scan_float_sums(const scan_call& call) {
  with_float_types(call, [&]<class Item, class Result>() {
    launch_scan(call.ctx, call.task, float_kernels<Item, Result>{});
  });
}

}  // namespace warpwright::detail::scan::gpu

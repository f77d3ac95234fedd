#include <warpwright/detail/scan/launch.cuh>

#include "scan/reducers.hpp"

namespace warpwright::detail::scan::gpu {

void scan_with_reducer(const scan_call& call) {
  with_scanner(call, [&]<class Item>(const auto& reducer) {
    device_scan<Item>(call.ctx, call.task, reducer);
  });
}

}  // namespace warpwright::detail::scan::gpu

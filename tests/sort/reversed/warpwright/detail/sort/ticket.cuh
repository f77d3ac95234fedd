#pragma once

#include <cstdint>

// Stands in for the library's header of this name, as a GPU that serves the highest lane first.

namespace warpwright::detail::sort {

__device__ inline unsigned next_rank(unsigned* counter) {
  const unsigned lane = threadIdx.x % 32;
  const unsigned peers =
      __match_any_sync(__activemask(), reinterpret_cast<std::uintptr_t>(counter));
  const int leader = __ffs(static_cast<int>(peers)) - 1;
  const unsigned first = lane == leader ? atomicAdd(counter, __popc(peers)) : 0;
  return __shfl_sync(peers, first, leader) + __popc(peers >> lane) - 1;
}

}  // namespace warpwright::detail::sort

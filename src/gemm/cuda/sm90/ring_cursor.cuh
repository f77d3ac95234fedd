#pragma once

#include <cstdint>

namespace warpwright::detail::gemm::gpu {

/// A place in a ring of stages, and the parity of its barriers' current phase.
struct ring_cursor {
  int stage = 0;
  std::uint32_t parity = 0;

  __device__ void advance(int stages, int steps = 1) {
    stage += steps;
    if (stage < stages) return;
    stage -= stages;
    parity ^= 1;
  }
};

}  // namespace warpwright::detail::gemm::gpu

#pragma once

#include <cstdint>

#include <warpwright/detail/ptx/memory.cuh>

namespace warpwright::detail::gemm::gpu {

/// The loop over k of a kernel whose own threads fill a ring of `stages` in shared memory. Copies
/// run `stages - 1` chunks of k ahead of the arithmetic, and loads into registers one step ahead.
///
///     copy(stage, part, wanted)   starts one of the `Parts` of the next chunk's copies, if wanted
///     copy_last(stage)            starts all of the last chunk's, which may be short
///     load(set, stage, step)      fills one of two sets of registers
///     multiply(set)               adds that set's products to the sums
///     between_chunks()            runs after each chunk but the last
///
/// `copy` has no branch, so its instructions interleave with the arithmetic. The ring is free when
/// the loop returns. `stages` is `Stages`, or 2 where shared memory is short.
template <int Stages, int Steps, int Parts, class Copy, class CopyLast, class Load, class Multiply,
          class Between>
__device__ __forceinline__ void staged_loop(int stages, std::int64_t chunks, Copy copy,
                                            CopyLast copy_last, Load load, Multiply multiply,
                                            Between between_chunks) {
  static_assert(Steps % 2 == 0, "each stage starts with the same set");
  static_assert(Parts < Steps, "a chunk's copies start before its group closes");
  if (chunks == 0) return;
  const auto wait_for_next = [&] {
    wait_for_copy_groups<Stages - 2>();
    if (stages < Stages) wait_for_copy_groups<0>();
  };
#pragma unroll 1
  for (int stage = 0; stage < stages - 1; ++stage) {
    if (stage + 1 < chunks) {
#pragma unroll
      for (int part = 0; part < Parts; ++part) copy(stage, part, true);
    } else if (stage + 1 == chunks) {
      copy_last(stage);
    }
    close_copy_group();
  }
  wait_for_next();
  __syncthreads();  // Every thread's copies into the first stage have landed.
  load(0, 0, 0);

  int reading = 0;
  int spare = stages - 1;
  for (std::int64_t left = chunks; left > 0; --left) {
    if (left == stages) copy_last(spare);
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      if (step == Steps - 1) {
        close_copy_group();
        wait_for_next();
        __syncthreads();  // The next stage has landed, and all threads have read this stage.
        spare = reading;
        reading = reading == stages - 1 ? 0 : reading + 1;
      }
      load((step + 1) % 2, reading, (step + 1) % Steps);
      if (step < Parts) copy(spare, step, left > stages);
      multiply(step % 2);
    }
    if (left > 1) between_chunks();
  }
  __syncthreads();  // Orders the last, unused loads before the ring's next use.
}

}  // namespace warpwright::detail::gemm::gpu

#pragma once

#include <cstdint>

#include "reduce/cuda/staged_run.cuh"

// Reduces a great many short slices. Their speed is set by the instructions spent on each, so a
// warp stages one tile and each lane then folds whole slices, with nothing to merge.

namespace warpwright::detail::reduce::gpu {

template <class Fold, bool Packed>
__global__ void __launch_bounds__(block_threads, Fold::resident_blocks)
    short_kernel(const __grid_constant__ Fold fold, const __grid_constant__ tile_job job) {
  wait_for_prior_grid();
  const std::int64_t first =
      ((std::int64_t{blockIdx.x} * block_warps) + block_warp()) * job.sides[kept_side];
  const auto slices = static_cast<int>(
      smaller<std::int64_t>(job.slices.counts[kept_side] - first, job.sides[kept_side]));
  if (slices <= 0) return;
  const int length = job.sides[reduced_side];
  const int stage = block_warp() * job.stage_bytes;
  staged_tile staged{};
  if constexpr (Packed) {
    const stage_plan& plan = job.stages[items_role];
    const std::byte* from = plan.data + (first * plan.steps[kept_side]);
    staged.at[items_role] = stage + place_in_vector(from);
    copy_span(staged.at[items_role], from,
              ((slices - 1) * plan.steps[kept_side]) + (length * plan.item_bytes));
    finish_staging();
  } else {
    staged = stage_tile(job, stage, {{first, 0}, {slices, length}});
  }

#pragma unroll 1
  for (int slice = lane_index(); slice < slices; slice += warp_width) {
    staged_run<Packed> run(job, staged, slice, 0, length, 0, {0, 1}, length);
    if (length < job.grain) run.shun_vectors();
    if (!tally<Fold>::of(fold, run).write(fold, job.results, first + slice)) [[unlikely]]
      job.zeros->marked = 1;
  }
}

}  // namespace warpwright::detail::reduce::gpu

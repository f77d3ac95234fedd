#pragma once

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/trace.hpp>

#include "reduce/cuda/even_kernel.cuh"
#include "reduce/cuda/folds.hpp"
#include "reduce/cuda/ragged_kernel.cuh"

namespace warpwright::detail::reduce::gpu {

template <class Fold>
void launch_fold(const fold_call& call, const Fold& fold) {
  static_assert(warp_width * sizeof(tally<Fold>) <= least_stage_bytes);
  const auto& [ctx, title, slices, results] = call;
  const kernel_traits kernel{device_attribute(ctx.device(), cudaDevAttrMultiProcessorCount),
                             Fold::resident_blocks, sizeof(tally<Fold>),
                             Fold::estimates && is_float(results.type)};
  planned_job plan = plan_tiles(slices, results, kernel, tables_of(ctx).segmented);
  const scratch_lease scratch(ctx, title, plan.scratch);
  if (scratch.measuring()) return;
  plan.take_scratch(scratch);
  trace_route(ctx, title,
              {slices.offsets ? "ragged" : "even", plan.copy_name(),
               step_if(plan.blocks_y > 1, "split"), step_if(plan.job.list.capacity > 0, "listed")});
  launch(title, slices.offsets ? ragged_kernel<Fold> : even_kernel<Fold>,
         {.blocks = plan.blocks,
          .threads = block_threads,
          .shared_bytes = std::size_t{block_warps} * plan.job.stage_bytes,
          .blocks_y = plan.blocks_y},
         ctx.stream(), fold, plan.job);
  sum_listed(ctx, title, plan.job);
}

}  // namespace warpwright::detail::reduce::gpu

#pragma once

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/trace.hpp>

#include "reduce/cuda/even_kernel.cuh"
#include "reduce/cuda/folds.hpp"
#include "reduce/cuda/line_kernel.cuh"
#include "reduce/cuda/ragged_kernel.cuh"
#include "reduce/cuda/short_kernel.cuh"

namespace warpwright::detail::reduce::gpu {

template <class Fold>
using fold_kernel = void (*)(Fold, tile_job);

template <class Fold>
planned_job plan_fold(const fold_call& call, int resident_blocks) {
  static_assert(warp_width * sizeof(tally<Fold>) <= least_stage_bytes);
  return plan_tiles(
      call.slices, call.results,
      {device_attribute(call.ctx.device(), cudaDevAttrMultiProcessorCount), resident_blocks,
       sizeof(tally<Fold>), Fold::estimates && is_float(call.results.type)},
      tables_of(call.ctx).segmented);
}

template <class Fold>
void launch_plan(const fold_call& call, const Fold& fold, planned_job& plan,
                 fold_kernel<Fold> kernel, std::string_view route) {
  if (Fold::estimates && is_float(call.results.type) && route != "even") plan.defer();
  const scratch_lease scratch(call.ctx, call.title, plan.scratch);
  if (scratch.measuring()) return;
  plan.take_scratch(scratch);
  trace_route(call.ctx, call.title,
              {route, plan.copy_name(), step_if(plan.blocks_y > 1, "split"),
               step_if(plan.job.list.capacity > 0, "listed")});
  launch(call.title, kernel,
         {.blocks = plan.blocks,
          .threads = block_threads,
          .shared_bytes = std::size_t{block_warps} * plan.job.stage_bytes,
          .blocks_y = plan.blocks_y},
         call.ctx.stream(), fold, plan.job);
  sum_listed(call.ctx, call.title, plan.job);
}

template <class Fold>
void launch_line(const fold_call& call, const Fold& fold) {
  planned_job plan = plan_fold<Fold>(call, Fold::resident_blocks);
  plan.stage_line(tables_of(call.ctx).segmented.tile_bytes,
                  device_attribute(call.ctx.device(), cudaDevAttrL2CacheSize));
  launch_plan(call, fold, plan, line_kernel<Fold>, "line");
}

template <class Fold>
void launch_fold(const fold_call& call, const Fold& fold) {
  const slicing& slices = call.slices;
  if constexpr (Fold::is_common) {
    if (is_line(slices)) return launch_line(call, fold);
  }
  planned_job plan = plan_fold<Fold>(call, slices.offsets ? ragged_blocks : Fold::resident_blocks);
  if (slices.offsets) return launch_plan(call, fold, plan, ragged_kernel<Fold>, "ragged");
  if constexpr (Fold::is_common) {
    if (plan.has_short_slices())
      return launch_plan(call, fold, plan,
                         plan.is_packed() ? short_kernel<Fold, true> : short_kernel<Fold, false>,
                         "short");
  }
  launch_plan(
      call, fold, plan,
      plan.gathers() ? even_kernel<Fold, copy_kind::runs> : even_kernel<Fold, copy_kind::lines>,
      "even");
}

}  // namespace warpwright::detail::reduce::gpu

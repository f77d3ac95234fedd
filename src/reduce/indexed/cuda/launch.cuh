#pragma once

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/trace.hpp>

#include "reduce/indexed/cuda/folds.hpp"
#include "reduce/indexed/cuda/partition.cuh"
#include "reduce/indexed/cuda/table_kernel.cuh"

namespace warpwright::detail::reduce::indexed::gpu {

template <class Fold>
void launch_table(const context& ctx, std::string_view title, const Fold& fold,
                  const table_launch& table) {
  const auto kernel = table.job.owners_at > 0 ? table_kernel<Fold, cached_stretch>
                                              : table_kernel<Fold, part_stretch>;
  allow_shared_bytes(kernel, ctx.device(), table.shared_bytes, 1024);
  launch(title, kernel,
         {.blocks = table.blocks,
          .threads = Fold::threads,
          .shared_bytes = table.shared_bytes,
          .cooperative = true},
         ctx.stream(), fold, table.job);
}

/// Returns false if the call is better sorted.
template <class Fold>
bool launch_fold(const context& ctx, const indexed_call& call, Fold fold, term made) {
  using reading = decltype(Fold::reading);
  std::optional<table_plan> plan =
      table_plan::of(call,
                     {bytes_of_value<typename reading::value>, Fold::slot_bytes, Fold::cell_words,
                      Fold::spare_slots, Fold::exact_words, made},
                     tables_of(ctx).indexed, multiprocessors_of(ctx.stream(), ctx.device()),
                     max_shared_bytes(ctx.device()));
  if (!plan) return false;
  const scratch_lease scratch(ctx, call.title, {.bytes = plan->scratch_bytes()});
  if (scratch.measuring()) return true;
  plan->take_scratch(scratch.data<std::byte>());
  if constexpr (requires { fold.original; })
    fold.original = plan->partitions ? plan->partition.source : plan->folding.job.source;
  trace_route(ctx, call.title,
              {step_if(plan->partitions, "partition"), "table",
               step_if(!plan->partitions && plan->folding.job.parts > 1, "parts"),
               step_if(plan->folding.job.owners_at > 0, "cache")});

  if (plan->partitions) {
    count_parts(ctx, call.title, plan->counting);
    const auto tiles = divide_up<std::int64_t>(call.map.positions(), plan->partition.tile_items);
    allow_shared_bytes(partition_kernel<reading>, ctx.device(), plan->partition_bytes, 1024);
    launch(call.title, partition_kernel<reading>,
           {.blocks = static_cast<int>(tiles),
            .threads = partition_threads,
            .shared_bytes = plan->partition_bytes},
           ctx.stream(), fold.reading, plan->partition);
  }
  launch_table(ctx, call.title, fold, plan->folding);
  return true;
}

}  // namespace warpwright::detail::reduce::indexed::gpu

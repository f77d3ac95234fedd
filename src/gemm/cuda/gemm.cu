// Runs a product panel by panel: packs the operands that need packing, multiplies, and adds up the
// pieces of split-K.

#include <algorithm>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>

#include "core/text.hpp"
#include "gemm/cuda/pack.hpp"
#include "gemm/cuda/panels.hpp"

namespace warpwright::detail::gemm::gpu {
namespace {

/// Each group takes at least one tile, of up to `max_count` rows in all.
constexpr std::int64_t max_groups = std::int64_t{1} << 20;

/// Unless `new_b`, the panel has the same part of B as the one before.
void run_panel(const context& ctx, const problem& panel, const route& chosen,
               const panel_scratch& places, std::byte* scratch, bool new_b) {
  const product& whole = panel.whole;
  const gemm_job job = job_for(panel, chosen, places, scratch);
  const auto task_for = [&](const gemm_operand& source, int lines, bool packs, std::size_t copy,
                            std::size_t peaks) {
    pack_task task{source,
                   {source, whole.outers, whole.batches},
                   lines,
                   scratch + copy,
                   reinterpret_cast<std::uint32_t*>(scratch + peaks)};
    if (!packs) task.matrices.outers = 0;
    return task;
  };
  pack_operands(
      ctx, job.how, job.k,
      task_for(whole.a, job.output.m, chosen.packs_a, places.packed_a, places.a_peaks),
      task_for(whole.b, job.output.n, chosen.packs_b && new_b, places.packed_b, places.b_peaks));
  switch (chosen.runs_on) {
    case engine::strided: multiply_strided(ctx, job, chosen.strided); break;
    case engine::direct: multiply_direct(ctx, job, chosen.direct); break;
    case engine::thin: multiply_thin(ctx, job); break;
    case engine::dot: multiply_vectors(ctx, job); break;
    case engine::fma: multiply_by_fma(ctx, job, chosen.tile); break;
    case engine::f64_mma: multiply_by_f64_mma(ctx, job, chosen.tile); break;
    case engine::mma: multiply_by_mma(ctx, job, chosen.tile); break;
    case engine::wgmma: multiply_by_wgmma(ctx, job, chosen.tile); break;
  }
  if (job.pieces > 1 && !job.joins_pieces)
    reduce_split_k(ctx, job, output_of(whole.c, whole.m, whole.n));
}

/// Up to `count` of a product's outer matrices, from `first` on.
product outers_of(product whole, std::int64_t first, std::int64_t count) {
  whole.outers = std::min(count, whole.outers - first);
  whole.a.data = item_after(whole.a.data, whole.a.type, first * whole.a.outer_stride);
  whole.b.data = item_after(whole.b.data, whole.b.type, first * whole.b.outer_stride);
  whole.c.data = item_after(whole.c.data, whole.c.type, first * whole.c.outer_stride);
  return whole;
}

/// Runs `count` problems, which share one lease of scratch.
template <class ProblemAt>
void multiply_each(const context& ctx, const gemm_options& options, const device_facts& device,
                   std::int64_t count, ProblemAt problem_at) {
  std::size_t bytes = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    const problem each = problem_at(index);
    bytes = std::max(bytes, panel_scratch(each, choose_route(each, options, device)).bytes);
  }
  const scratch_lease scratch(ctx, "gemm", {.bytes = bytes});
  for (std::int64_t index = 0; index < count && !scratch.measuring(); ++index) {
    const problem each = problem_at(index);
    const route chosen = choose_route(each, options, device);
    trace(ctx, each, chosen);
    run(ctx, each, chosen, scratch.data<std::byte>());
  }
}

}  // namespace

device_facts facts_of(const context& ctx) {
  return {device_attribute(ctx.device(), cudaDevAttrMultiProcessorCount),
          static_cast<int>(max_shared_bytes(ctx.device())), clusters_of(ctx.device()),
          tables_of(ctx).gemm};
}

void run(const context& ctx, const problem& given, const route& chosen, std::byte* scratch) {
  const panel_scratch places(given, chosen);
  problem panel = given;
  for (std::int64_t outer = 0; outer < given.whole.outers; outer += chosen.panel_outers) {
    const product whole = outers_of(given.whole, outer, chosen.panel_outers);
    product_part box = chosen.panel;
    for (box.batch = 0; box.batch < whole.batches; box.batch += box.batches) {
      for (box.column = 0; box.column < whole.n; box.column += box.n) {
        for (box.row = 0; box.row < whole.m; box.row += box.m) {
          panel.whole = whole.part(box);
          run_panel(ctx, panel, chosen, places, scratch, box.row == 0);
        }
      }
    }
  }
}

void multiply(const context& ctx, const product_stack& given, const gemm_options& options) {
  const device_scope scope(ctx.device());
  const product_stack stack = with_two_batch_axes(given);
  multiply_each(ctx, options, facts_of(ctx), stack.count(),
                [&](std::int64_t index) { return problem{stack[index].along_rows()}; });
}

void multiply(const context& ctx, const grouped_product& given, const gemm_options& options) {
  if (given.groups.offsets.rows >= max_count || given.whole.batches > max_groups) {
    throw argument_error(
        "gemm",
        text("the offsets cut ", given.groups.offsets.rows, " items into ", given.whole.batches,
             " groups; a GPU takes under 2^30 items, and up to 2^20 groups"));
  }
  const device_scope scope(ctx.device());
  const device_facts device = facts_of(ctx);
  const std::int64_t border = second_pass_depth(given.whole, options, device);
  const bool takes_two = given.groups.cuts == group_axis::k && border <= given.whole.k;
  multiply_each(ctx, options, device, takes_two ? 2 : 1, [&](std::int64_t pass) {
    problem each{given.whole, given.groups};
    if (takes_two)
      each.depths = pass == 0 ? depth_range{.most = border - 1} : depth_range{.least = border};
    return each;
  });
}

}  // namespace warpwright::detail::gemm::gpu

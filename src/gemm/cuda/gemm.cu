// Runs a product panel by panel: packs the operands that need packing, multiplies, adds up the
// split-K parts, and recomputes the items that were marked (see `split_output`).

#include <cmath>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>

#include "gemm/cuda/pack.hpp"
#include "gemm/cuda/route.hpp"

namespace warpwright::detail::gemm::gpu {
namespace {

class panel_runner {
 public:
  panel_runner(const context& ctx, const route& chosen, const panel_scratch& places,
               const scratch_lease& scratch)
      : ctx_(ctx), route_(chosen), places_(places), scratch_(scratch) {}

  /// Unless `new_b`, the panel has the same part of B as the one before.
  void run(const product& panel, bool new_b) const {
    const gemm_job plain{.a = panel.a,
                         .b = panel.b,
                         .batches = static_cast<int>(panel.batches),
                         .k = panel.k,
                         .k_parts = 1,
                         .split_k_depth = panel.k,
                         .output = output_for(panel),
                         .mirrored = panel.mirrored};
    gemm_job job = packed(plain, new_b);
    if (route_.k_parts > 1) {
      job.k_parts = route_.k_parts;
      job.split_k_depth = route_.split_k_depth * parts_of(route_.how);
      job.output = output_to(
          {scratch_.data<float>(places_.split_k_sums), dtype::f32, panel.n, 1, panel.m * panel.n},
          panel);
      job.output.split.marked_count = plain.output.split.marked_count;
    }

    switch (route_.runs_on) {
      case engine::fma: multiply_by_fma(ctx_, job, route_.tile); break;
      case engine::f64_mma: multiply_by_f64_mma(ctx_, job, route_.tile); break;
      case engine::tiny: multiply_tiny(ctx_, job); break;
      case engine::thin: multiply_thin(ctx_, job, plain.k); break;
      case engine::mma: multiply_by_mma(ctx_, job, route_.tile); break;
      case engine::wgmma: multiply_by_wgmma(ctx_, job, route_.how, route_.tile); break;
    }
    if (route_.k_parts > 1)
      reduce_split_k(ctx_, job.output.c, job.batches, job.k_parts, plain.output);
    if (route_.redoes) redo_marked(ctx_, plain);
  }

 private:
  static job_output output_to(const destination& c, const product& panel) {
    const gemm_operand rows{c.data, c.type, c.row_stride, c.column_stride, c.batch_stride};
    return {.c = c,
            .m = static_cast<int>(panel.m),
            .n = static_cast<int>(panel.n),
            .takes_vectors =
                c.beta == 0 && major_order_of(rows, panel.m, panel.n) == major_order::k_major};
  }

  job_output output_for(const product& panel) const {
    job_output output = output_to(panel.c, panel);
    if (!route_.redoes) return output;
    output.takes_vectors = false;
    output.split.marked = scratch_.data<marked_subtile>(places_.marked);
    output.split.marked_count = scratch_.data<std::uint32_t>(places_.marked_count);
    if (route_.how == method::bf16x6) output.split.scale = std::ldexp(1.0F, -2 * bf16x6_scale);
    if (route_.how == method::f16x3) {
      output.split.row_peaks = scratch_.data<std::uint32_t>(places_.row_peaks);
      output.split.column_peaks = scratch_.data<std::uint32_t>(places_.column_peaks);
      output.split.row_peak_step = panel.a.batch_stride == 0 ? 0 : output.m;
      output.split.column_peak_step = panel.b.batch_stride == 0 ? 0 : output.n;
    }
    return output;
  }

  /// Packs the operands that need packing, and returns a job that reads the packed copies.
  gemm_job packed(gemm_job job, bool new_b) const {
    const std::int64_t k = job.k;
    const std::int64_t pitch = packed_pitch(route_.how, k);
    const auto replace = [&](gemm_operand& source, int lines, bool packs, std::size_t place,
                             std::size_t peaks) {
      const pack_task task{source, packs ? static_cast<int>(matrices_of(source, job.batches)) : 0,
                           lines, scratch_.data<std::byte>(place),
                           scratch_.data<std::uint32_t>(peaks)};
      if (packs)
        source = {task.packed, packed_type(route_.how, source.type), pitch, 1,
                  task.batches > 1 ? lines * pitch : 0};
      return task;
    };
    const pack_task a =
        replace(job.a, job.output.m, route_.packs_a, places_.packed_a, places_.row_peaks);
    pack_task b =
        replace(job.b, job.output.n, route_.packs_b, places_.packed_b, places_.column_peaks);
    if (!new_b) b.batches = 0;
    pack_operands(ctx_, route_.how, k, a, b, job.output.split.marked_count);
    if (is_split(route_.how)) job.k = job.split_k_depth = pitch;
    return job;
  }

  const context& ctx_;
  const route& route_;
  const panel_scratch& places_;
  const scratch_lease& scratch_;
};

}  // namespace

void multiply(const context& ctx, const product& given, const gemm_options& options) {
  const device_scope scope(ctx.device());
  const product whole = given.along_rows();
  const route chosen = choose_route(whole, options, runs_wgmma(ctx.device()));
  const panel_scratch places(whole, chosen);
  const scratch_lease scratch(ctx, "gemm", {.bytes = places.bytes});
  if (scratch.measuring()) return;

  trace(ctx, whole, chosen);
  const panel_runner runner(ctx, chosen, places, scratch);
  product_part box = chosen.panel;
  for (box.batch = 0; box.batch < whole.batches; box.batch += box.batches) {
    for (box.column = 0; box.column < whole.n; box.column += box.n) {
      for (box.row = 0; box.row < whole.m; box.row += box.m)
        runner.run(whole.part(box), box.row == 0);
    }
  }
}

}  // namespace warpwright::detail::gemm::gpu

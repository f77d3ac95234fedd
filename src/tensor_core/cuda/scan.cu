#include <warpwright/cuda/block/scan.cuh>
#include <warpwright/cuda/grid/look_back.cuh>

#include "tensor_core/cuda/passes.cuh"
#include "tensor_core/cuda/scan_step.cuh"

namespace warpwright::detail::gpu {
namespace {

/// A warp scans its slices step by step. A piece starts from the sums of the pieces before it,
/// which a first pass has left.
template <bool Bfloat>
__global__ void __launch_bounds__(max_tensor_core_threads, 2)
    tensor_scan_kernel(const __grid_constant__ slice_plan plan, passes which, float* piece_sums,
                       const __grid_constant__ scan_output output) {
  if (which.first) {
    for (std::int64_t task = grid_warp(); task < plan.tasks(); task += grid_warps())
      sum_task<Bfloat>(plan, task, piece_sums);
    if (!which.second) return;
  }
  which.between();

  const step_scanner<Bfloat> scanner(plan, output);
  for (std::int64_t task = grid_warp(); task < plan.tasks(); task += grid_warps()) {
    float carry = 0;
    if (which.second) {
      const std::int64_t first = plan.pieces.quotient(task) * plan.pieces.value;
      const float share =
          strided_sum(piece_sums + first, lane_index(), static_cast<int>(task - first), warp_width);
      carry = shuffle(warp_reduce(share, add_floats{}), 0);
    }
    for (step_places places(plan, task); places.left() > 0; places.advance())
      scanner.scan(load_step(plan, places), places, carry);
  }
}

/// The steps that a warp holds in registers while its block looks back.
constexpr int held_steps = 2;

/// One pass over long rows: a piece is a block's tile, and starts from what `look_back` finds.
template <bool Bfloat>
__global__ void __launch_bounds__(max_tensor_core_threads, 2)
    tensor_single_pass_kernel(const __grid_constant__ slice_plan plan,
                              const __grid_constant__ look_back<float> tiles,
                              const __grid_constant__ scan_output output) {
  __shared__ block_storage<float, max_tensor_core_threads> warp_totals;
  __shared__ look_back<float>::shared_memory tile_parts;
  step_places places(plan, blockIdx.x);
  places.advance(warp_index() * held_steps);

  step_vectors held[held_steps];
#pragma unroll
  for (step_vectors& step : held) {
    step = load_step(plan, places);
    places.advance();
  }
  float sum = 0;
#pragma unroll
  for (const step_vectors& step : held) {
#pragma unroll
    for (const uint4 vector : step.of) sum += pair_sum<Bfloat>(vector);
  }

  const block_scan_result<float> warps =
      scan_warp_totals(group_sum(sum, 5), add_floats{}, warp_totals);
  const bool starts_row = plan.pieces.quotient(blockIdx.x) * plan.pieces.value == blockIdx.x;
  const float earlier = tiles
                            .before(blockIdx.x, {warps.total, starts_row}, {0, false},
                                    across_heads<add_floats>{}, tile_parts)
                            .state;
  tiles.leave();

  float carry = (starts_row ? 0 : earlier) + (warp_index() == 0 ? 0 : warps.prefix);
  const step_scanner<Bfloat> scanner(plan, output);
  places.advance(-held_steps);
#pragma unroll
  for (const step_vectors& step : held) {
    scanner.scan(step, places, carry);
    places.advance();
  }
}

template <bool Bfloat>
void run_scan(const tensor_core_call& call, const scan_output& output) {
  const pass_launch in_passes(call, tensor_scan_kernel<Bfloat>);
  if (!in_passes.in_pieces() || call.how != strategy::tensor_core)
    return in_passes.run(layout::max_size, output);

  const slice_plan plan = plan_slices(call.rows, layout::max_size,
                                      in_passes.threads() / warp_width * held_steps * step_items);
  const auto blocks = static_cast<int>(plan.slices());
  look_back<float> tiles(blocks);
  const scratch_lease scratch(call.ctx, call.name, tiles.scratch());
  if (scratch.measuring()) return;
  tiles.use(scratch);
  launch(call.name, tensor_single_pass_kernel<Bfloat>,
         {.blocks = blocks, .threads = in_passes.threads()}, call.ctx.stream(), plan, tiles,
         output);
}

}  // namespace

void scan_on_tensor_cores(const tensor_core_call& call, const output_view& output, bool exclusive) {
  const bool aligned = reinterpret_cast<std::uintptr_t>(output.data) % vector_bytes == 0 &&
                       (call.rows.count == 1 || call.rows.stride % vector_items == 0);
  const scan_output results{output.data, output.type == dtype::f32, aligned, exclusive};
  call.type == dtype::bf16 ? run_scan<true>(call, results) : run_scan<false>(call, results);
}

}  // namespace warpwright::detail::gpu

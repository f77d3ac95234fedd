#include <warpwright/cuda/block/scan.cuh>
#include <warpwright/cuda/warp/reduce.cuh>
#include <warpwright/detail/core/trace.hpp>
#include <warpwright/detail/scan/look_back.cuh>

#include "reduce/tensor_core/cuda/passes.cuh"
#include "reduce/tensor_core/cuda/scan_step.cuh"

namespace warpwright::detail::tensor_core::gpu {
namespace {

/// A warp scans its slices step by step. A piece starts from the sums of the pieces before it,
/// which a first pass has left.
template <bool Bfloat>
__global__ void __launch_bounds__(max_tensor_core_threads, 2)
    tensor_scan_kernel(const __grid_constant__ slice_plan plan, passes which, float* piece_sums,
                       const __grid_constant__ scan_output output) {
  if (which.first) {
    sum_slices<Bfloat>(plan, piece_sums);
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

/// The steps that a warp holds in shared memory while its block looks back. Three blocks of the
/// usual size then fill Hopper's shared memory, with enough registers not to spill.
constexpr int held_steps = 3;
constexpr int single_pass_threads = 384;

/// A lane's vectors of the held steps. Only that lane touches them.
class held_vectors {
 public:
  static constexpr int bytes_per_thread = held_steps * lane_vectors * vector_bytes;

  __device__ void start_load(int step, const slice_plan& plan, const step_places& places) const {
    if (plan.aligned && places.dense()) {
      const auto* first = reinterpret_cast<const uint4*>(
          static_cast<const std::uint16_t*>(plan.rows.data) + places.first_offset());
#pragma unroll
      for (int i = 0; i < lane_vectors; ++i)
        copy_async(&at(step, i), first + (i * warp_width) + lane_index());
    } else {
#pragma unroll 1
      for (int i = 0; i < lane_vectors; ++i) at(step, i) = load_vector(plan, places, i);
    }
  }

  __device__ uint4& at(int step, int vector) const {
    return reinterpret_cast<uint4*>(
        dynamic_shared())[(((step * lane_vectors) + vector) * blockDim.x) + threadIdx.x];
  }
};

/// A single-pass scan of long rows: a piece is a block's tile, and starts from the prefix that
/// `look_back` finds. The launch bounds leave registers for three blocks of the usual size, and
/// still allow the largest block size.
template <bool Bfloat>
__global__ void __launch_bounds__(3 * single_pass_threads / 2, 2)
    tensor_single_pass_kernel(const __grid_constant__ slice_plan plan,
                              const __grid_constant__ scan::look_back<float> tiles,
                              const __grid_constant__ scan_output output,
                              std::int64_t prefetch_items) {
  __shared__ block_storage<float, max_tensor_core_threads> warp_totals;
  __shared__ scan::look_back<float>::shared_memory tile_parts;
  step_places places(plan, blockIdx.x);
  places.advance(warp_index() * held_steps);

  const held_vectors held;
#pragma unroll 1
  for (int step = 0; step < held_steps; ++step, places.advance())
    held.start_load(step, plan, places);
  wait_for_copies();
  scan::prefetch_items_at<std::uint16_t, held_steps * step_items>(
      plan.rows.data, places.first_offset() + prefetch_items, plan.rows.count * plan.rows.length);

  float sum[1] = {};
#pragma unroll
  for (int i = 0; i < held_steps * lane_vectors; ++i)
    sum[0] += pair_sum<Bfloat>(held.at(i / lane_vectors, i % lane_vectors));
  group_sums(sum, lane_bits);

  const block_scan_result<float> warps = scan_warp_totals(sum[0], add_floats{}, warp_totals);
  const bool starts_row = plan.pieces.quotient(blockIdx.x) * plan.pieces.value == blockIdx.x;
  scan::carried<float> earlier{0, starts_row};
  tiles.follow_tiles(
      earlier, /*has_head=*/false, blockIdx.x + 1 < gridDim.x,
      [&] { return scan::carried<float>{warps.total, starts_row}; }, 0, add_floats{}, tile_parts,
      [](float) {});
  tiles.leave(tiles.arrive());

  float carry = earlier.state + (warp_index() == 0 ? 0 : warps.prefix);
  const step_scanner<Bfloat> scanner(plan, output);
  places.advance(-held_steps);
  if (output.aligned && places.left() >= held_steps * step_items) {
#pragma unroll 1
    for (int i = 0; i < held_steps * lane_vectors; i += 2)
      scanner.template scan_two<true>(held.at(0, i), held.at(0, i + 1), places, i, carry);
    return;
  }
#pragma unroll 1
  for (int step = 0; step < held_steps; ++step, places.advance()) {
#pragma unroll 1
    for (int i = 0; i < lane_vectors; i += 2)
      scanner.scan_two(held.at(step, i), held.at(step, i + 1), places, i, carry);
  }
}

template <bool Bfloat>
void run_scan(const tensor_core_call& call, const scan_output& output) {
  const pass_launch in_passes(call, tensor_scan_kernel<Bfloat>);
  if (!in_passes.in_pieces() || call.how != strategy::tensor_core)
    return in_passes.run(layout::max_size, output);

  const int threads = call.threads > 0 ? call.threads : single_pass_threads;
  const slice_plan plan =
      plan_slices(call.rows, layout::max_size, threads / warp_width * held_steps * step_items);
  const auto blocks = static_cast<int>(plan.slices());
  scan::look_back<float> tiles(blocks);
  const scratch_lease scratch(call.ctx, call.name, tiles.scratch());
  if (scratch.measuring()) return;
  tiles.use(scratch);
  const auto kernel = tensor_single_pass_kernel<Bfloat>;
  const launch_shape shape{.blocks = blocks,
                           .threads = threads,
                           .shared_bytes = std::size_t{held_vectors::bytes_per_thread} * threads};
  allow_shared_bytes(kernel, call.ctx.device(), shape.shared_bytes, /*static_bytes_at_most=*/1024);
  launch(call.name, kernel, shape, call.ctx.stream(), plan, tiles, output,
         scan::prefetch_bytes(call.ctx) / 2);
}

}  // namespace

void scan_on_tensor_cores(const tensor_core_call& call, const output_view& output, bool exclusive) {
  trace_route(call.ctx, call.name, {name(call.how)});
  const bool aligned = reinterpret_cast<std::uintptr_t>(output.data) % vector_bytes == 0 &&
                       (call.rows.count == 1 || call.rows.stride % vector_items == 0);
  const scan_output results{output.data, output.type == dtype::f32, aligned, exclusive};
  call.type == dtype::bf16 ? run_scan<true>(call, results) : run_scan<false>(call, results);
}

}  // namespace warpwright::detail::tensor_core::gpu

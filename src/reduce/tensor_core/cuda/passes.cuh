#pragma once

#include <cooperative_groups.h>

#include <cstdint>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>

#include "reduce/tensor_core/cuda/steps.cuh"

namespace warpwright::detail::tensor_core::gpu {

inline constexpr int usual_tensor_core_threads = 256;

/// The number of pieces to aim for, and the largest grid, as multiples of what the GPU holds at
/// once. Several waves balance uneven blocks.
inline constexpr int piece_waves = 4;
inline constexpr int most_waves = 8;

/// Rows that are cut into pieces take two passes, the first of which sums the pieces. A launch runs
/// one pass, or both passes with a grid sync between them.
struct passes {
  bool first;
  bool second;

  __device__ void between() const {
    if (first && second) cooperative_groups::this_grid().sync();
  }
};

/// The launch shape and slices of a call, for a kernel that takes `(plan, passes, piece_sums,
/// ...)`.
template <class Kernel>
class pass_launch {
 public:
  pass_launch(const tensor_core_call& call, Kernel kernel)
      : call_(call), kernel_(kernel), scope_(call.ctx.device()) {
    shape_.threads = call.threads > 0 ? call.threads : usual_tensor_core_threads;
    const int warps = shape_.threads / warp_width;
    const int resident = resident_blocks(kernel, call.ctx.device(), shape_);
    constexpr std::int64_t most_pieces = 1 << 17;  // Half a MiB of sums.
    plan_ = plan_slices(
        call.rows,
        smaller<std::int64_t>(
            std::int64_t{call.blocks > 0 ? call.blocks : piece_waves * resident} * warps,
            most_pieces),
        2 * step_items);
    shape_.cooperative = in_pieces() && call.how == strategy::tensor_core_cooperative;
    shape_.blocks = static_cast<int>(
        smaller<std::int64_t>(divide_up<std::int64_t>(plan_.tasks(), warps),
                              call.blocks > 0 ? call.blocks : most_waves * resident));
    if (!shape_.cooperative) return;
    // On a stream too small for the grid, two launches give the same bits.
    shape_.blocks = smaller(shape_.blocks, resident);
    shape_.cooperative =
        runs_at_once(call.ctx.stream(), call.ctx.device(), shape_.blocks, resident);
  }

  bool in_pieces() const { return plan_.pieces.value > 1; }

  /// `second_blocks` caps the grid of a second launch.
  template <class... Arguments>
  void run(std::int64_t second_blocks, const Arguments&... arguments) const {
    const scratch_lease scratch(call_.ctx, call_.name,
                                {.bytes = in_pieces() ? plan_.slices() * sizeof(float) : 0});
    if (scratch.measuring()) return;
    launch_shape shape = shape_;
    const auto start = [&](passes which) {
      launch(call_.name, kernel_, shape, call_.ctx.stream(), plan_, which, scratch.data<float>(),
             arguments...);
    };
    if (!in_pieces()) return start({false, false});
    if (shape.cooperative) return start({true, true});
    start({true, false});
    shape.blocks = static_cast<int>(smaller<std::int64_t>(shape.blocks, second_blocks));
    start({false, true});
  }

 private:
  const tensor_core_call& call_;
  Kernel kernel_;
  device_scope scope_;
  launch_shape shape_;
  slice_plan plan_{};
};

/// The sum of every `step`th value from `first`, with several loads in flight.
__device__ inline float strided_sum(const float* values, int first, int count, int step) {
  constexpr int batch = 16;
  float sum = 0;
  for (; first < count; first += batch * step) {
    float loaded[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i)
      loaded[i] = first + (i * step) < count ? values[first + (i * step)] : 0;
#pragma unroll
    for (const float value : loaded) sum += value;
  }
  return sum;
}

struct add_floats {
  __device__ float operator()(float a, float b) const { return a + b; }
};

}  // namespace warpwright::detail::tensor_core::gpu

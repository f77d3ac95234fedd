#include <utility>

#include <warpwright/detail/core/runtime.cuh>

#include "gemm/cuda/strided/kernel.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

using kernel_pointer = void (*)(strided_plan);

template <std::size_t Index>
kernel_pointer kernel_of_worker(method how, dtype input) {
  constexpr worker_shape shape = worker_shapes[Index];
  constexpr int down = shape.down;
  constexpr int across = shape.across;
  constexpr int f64_resident = shape.resident(method::fma, sizeof(double));
  if constexpr (shape.is_warp) {
    if (input == dtype::f64)
      return strided_kernel<warp_worker<f64_step<down, across>, down, across>, f64_resident>;
    if (how == method::bf16x6)
      return strided_kernel<warp_worker<bf16x6_step<down, across>, down, across>,
                            shape.resident(method::bf16x6, sizeof(float))>;
    constexpr int resident = shape.resident(method::halves, 2);
    return input == dtype::f16
               ? strided_kernel<warp_worker<halves_step<false, down, across>, down, across>,
                                resident>
               : strided_kernel<warp_worker<halves_step<true, down, across>, down, across>,
                                resident>;
  } else {
    if (input == dtype::f64)
      return strided_kernel<thread_worker<double, down, across>, f64_resident>;
    return strided_kernel<thread_worker<float, down, across>,
                          shape.resident(method::fma, sizeof(float))>;
  }
}

template <std::size_t... Indices>
kernel_pointer kernel_for(const gemm_job& job, int worker,
                          std::index_sequence<Indices...> /*all*/) {
  return std::array{&kernel_of_worker<Indices>...}[worker](job.how, job.a.type);
}

}  // namespace

void multiply_strided(const context& ctx, const gemm_job& job, const strided_shape& shape) {
  const strided_plan plan(shape.transposes ? transposed(job) : job, shape);
  const kernel_pointer kernel =
      kernel_for(job, shape.worker, std::make_index_sequence<worker_shapes.size()>{});
  allow_shared_bytes(kernel, ctx.device(), plan.layout.bytes);
  launch("gemm", kernel,
         {.blocks = plan.order.count(),
          .threads = strided_threads,
          .shared_bytes = static_cast<std::size_t>(plan.layout.bytes),
          .dependent = true},
         ctx.stream(), plan);
}

}  // namespace warpwright::detail::gemm::gpu

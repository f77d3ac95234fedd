#include <utility>

#include <warpwright/detail/core/runtime.cuh>

#include "gemm/cuda/strided/kernel.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

using kernel_pointer = void (*)(strided_plan);

template <std::size_t Index, class Worker, method How>
constexpr kernel_pointer kernel_with =
    strided_kernel<Worker, worker_shapes[Index].a_runs, worker_shapes[Index].b_runs,
                   worker_shapes[Index].resident(How)>;  // NOLINT(modernize-avoid-c-style-cast)

template <std::size_t Index>
kernel_pointer kernel_of_worker(method how, dtype input) {
  constexpr int down = worker_shapes[Index].down;
  constexpr int across = worker_shapes[Index].across;
  if constexpr (worker_shapes[Index].is_warp) {
    if (input == dtype::f64) return kernel_with<Index, f64_worker<down, across>, method::fma>;
    if (how == method::bf16x6)
      return kernel_with<Index, bf16x6_worker<down, across>, method::bf16x6>;
    return input == dtype::f16
               ? kernel_with<Index, halves_worker<false, down, across>, method::halves>
               : kernel_with<Index, halves_worker<true, down, across>, method::halves>;
  } else {
    return input == dtype::f64
               ? kernel_with<Index, thread_worker<double, down, across>, method::fma>
               : kernel_with<Index, thread_worker<float, down, across>, method::fma>;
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
  allow_shared_bytes(kernel, ctx.device(), plan.bytes);
  launch("gemm", kernel,
         {.blocks = plan.order.count(),
          .threads = strided_threads,
          .shared_bytes = static_cast<std::size_t>(plan.bytes),
          .dependent = true},
         ctx.stream(), plan);
}

}  // namespace warpwright::detail::gemm::gpu

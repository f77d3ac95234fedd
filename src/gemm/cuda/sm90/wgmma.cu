#include <map>
#include <mutex>

#include <warpwright/detail/core/runtime.cuh>

#include "gemm/cuda/sm90/wgmma_kernel.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

using kernel_pointer = void (*)(wgmma_plan);

template <class Item, wgmma_type Type>
kernel_pointer kernel_for_halves(const wgmma_plan& plan) {
  using neither = plain_method<Item, Type, false, false>;
  using only_a = plain_method<Item, Type, true, false>;
  using only_b = plain_method<Item, Type, false, true>;
  using both = plain_method<Item, Type, true, true>;
  if (plan.job.groups.cuts == group_axis::k) return wgmma_kernel<both, group_axis::k>;
  if (plan.job.groups.cuts == group_axis::rows)
    return plan.b.across ? wgmma_kernel<only_b, group_axis::rows>
                         : wgmma_kernel<neither, group_axis::rows>;
  if (plan.a.across) return plan.b.across ? wgmma_kernel<both> : wgmma_kernel<only_a>;
  return plan.b.across ? wgmma_kernel<only_b> : wgmma_kernel<neither>;
}

template <class Method>
kernel_pointer kernel_for_f32(const wgmma_plan& plan) {
  return plan.job.groups.cuts == group_axis::rows ? wgmma_kernel<Method, group_axis::rows>
                                                  : wgmma_kernel<Method>;
}

kernel_pointer kernel_for(const wgmma_plan& plan) {
  const method how = plan.job.how;
  if (how == method::bf16x6) return kernel_for_f32<split_method<method::bf16x6>>(plan);
  if (how == method::f16x3) return kernel_for_f32<split_method<method::f16x3>>(plan);
  if (how == method::tf32)
    return kernel_for_f32<plain_method<float, wgmma_type::tf32, false, false>>(plan);
  return plan.job.a.type == dtype::f16 ? kernel_for_halves<float16, wgmma_type::f16>(plan)
                                       : kernel_for_halves<bfloat16, wgmma_type::bf16>(plan);
}

/// All zeros if the device cannot run these kernels.
resident_clusters count_clusters(int device) {
  const auto kernel = wgmma_kernel<split_method<method::bf16x6>>;
  cudaFuncAttributes compiled{};
  check_cuda(cudaFuncGetAttributes(&compiled, kernel), "gemm");
  resident_clusters counts{};
  if (compiled.maxThreadsPerBlock < wgmma_threads) return counts;
  for (const unsigned size : {1, 2, 4}) {
    cudaLaunchAttribute attribute{};
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim = {size, 1, 1};
    cudaLaunchConfig_t config{};
    config.gridDim = size;
    config.blockDim = wgmma_threads;  // Its registers fill a multiprocessor.
    config.attrs = &attribute;
    config.numAttrs = 1;
    check_cuda(cudaOccupancyMaxActiveClusters(&counts[size], kernel, &config), "gemm");
  }
  counts[1] = device_attribute(device, cudaDevAttrMultiProcessorCount);
  return counts;
}

}  // namespace

const resident_clusters& clusters_of(int device) {
  static std::mutex mutex;
  // Never destroyed, since other threads may still be in a call while the process exits.
  static auto& known = *new std::map<int, resident_clusters>;
  const std::scoped_lock lock(mutex);
  if (!known.contains(device)) known[device] = count_clusters(device);
  return known[device];
}

void multiply_by_wgmma(const context& ctx, const gemm_job& job, const gemm_tile& tile) {
  const wgmma_plan plan = plan_wgmma(job, tile, static_cast<int>(max_shared_bytes(ctx.device())));
  const kernel_pointer kernel = kernel_for(plan);
  // Launch the fewest clusters that finish in the same number of waves. Idle multiprocessors leave
  // more of the power budget to the busy ones.
  const int resident = clusters_of(ctx.device())[plan.cluster()];
  const int rounds = divide_up(plan.order.count(), resident);
  const int clusters =
      job.groups.cuts == group_axis::rows ? resident : divide_up(plan.order.count(), rounds);
  allow_shared_bytes(kernel, ctx.device(), plan.shared_bytes());
  launch("gemm", kernel,
         {.blocks = clusters * plan.cluster(),
          .threads = warpgroup_threads + (plan.warps() * warp_width),
          .shared_bytes = static_cast<std::size_t>(plan.shared_bytes()),
          .dependent = true,
          .cluster = plan.cluster()},
         ctx.stream(), plan);
}

}  // namespace warpwright::detail::gemm::gpu

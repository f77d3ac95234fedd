#include <map>
#include <mutex>

#include <warpwright/detail/core/runtime.cuh>

#include "gemm/cuda/sm90/wgmma_kernel.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

using kernel_pointer = void (*)(wgmma_plan);

template <class Item, wgmma_type Type, bool AcrossA, bool AcrossB>
kernel_pointer kernel_for_layouts(const gemm_job& job) {
  using method = plain_method<Item, Type, AcrossA, AcrossB>;
  if constexpr (AcrossA && AcrossB) {
    if (job.groups.cuts == group_axis::k) return wgmma_kernel<method, tiling::k_groups>;
  }
  if constexpr (!AcrossA) {
    if (job.groups.cuts == group_axis::rows) return wgmma_kernel<method, tiling::row_groups>;
  }
  return job.joins_pieces
             ? wgmma_kernel<plain_method<Item, Type, AcrossA, AcrossB, max_joined_columns>,
                            tiling::joined>
             : wgmma_kernel<method>;
}

template <class Item, wgmma_type Type>
kernel_pointer kernel_for_halves(const wgmma_plan& plan) {
  if (plan.a.across)
    return (plan.b.across ? kernel_for_layouts<Item, Type, true, true>
                          : kernel_for_layouts<Item, Type, true, false>)(plan.job);
  return (plan.b.across ? kernel_for_layouts<Item, Type, false, true>
                        : kernel_for_layouts<Item, Type, false, false>)(plan.job);
}

template <class Method>
kernel_pointer kernel_for_f32(const wgmma_plan& plan) {
  return plan.job.groups.cuts == group_axis::rows ? wgmma_kernel<Method, tiling::row_groups>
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
  for (unsigned size = 2; size < counts.size(); ++size) {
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
  launch_shape shape{.blocks = clusters * plan.cluster(),
                     .threads = warpgroup_threads + (plan.warps() * warp_width),
                     .shared_bytes = static_cast<std::size_t>(plan.shared_bytes()),
                     .dependent = true,
                     .cluster = plan.cluster()};
  if (job.joins_pieces) {
    shape.blocks = shape.cluster = job.pieces;
    shape.blocks_y = plan.order.count();
  }
  allow_shared_bytes(kernel, ctx.device(), shape.shared_bytes);
  launch("gemm", kernel, shape, ctx.stream(), plan);
}

}  // namespace warpwright::detail::gemm::gpu

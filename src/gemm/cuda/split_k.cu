#include <bit>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/ptx/memory.cuh>

#include "gemm/cuda/epilogue.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

constexpr int threads = 256;

struct reduce_plan {
  const void* sums;
  /// In all of C, in one matrix, and in one row.
  std::int64_t items;
  divisor matrix_items;
  divisor row_items;
  divisor batches;
  int pieces;
  /// The pieces that one thread adds: the slabs of a part, or the parts of a run.
  int bundle_pieces;
  int bundles;
  bool pieces_are_slabs;
  /// A block has 2 to this power items of C, and its other threads take further bundles.
  int item_shift;
  destination c;
};

/// Adds up to `Most` pieces in order, as `Total`.
template <class Total, int Most, class Sum>
__device__ __forceinline__ double add_in_order(const Sum* piece, std::int64_t stride, int count) {
  Sum loaded[Most];
#pragma unroll
  for (int i = 0; i < Most; ++i, piece += stride) loaded[i] = i < count ? *piece : -Sum{0};
  Total total = -Total{0};
#pragma unroll
  for (const Sum sum : loaded) total += sum;
  return total;
}

/// Finishes the order that `summation` defines. Each thread adds one bundle of one item's pieces,
/// and the item's first thread adds the bundles. `Bundle` is the type in which a bundle is added,
/// and it has up to `Most` pieces.
template <class Sum, class Bundle, int Most>
__global__ void __launch_bounds__(threads, 1)
    reduce_split_k_kernel(const __grid_constant__ reduce_plan plan) {
  __shared__ double bundle_sums[threads];
  const auto own_bundle = static_cast<int>(threadIdx.x >> plan.item_shift);
  const int bundles_at_once = threads >> plan.item_shift;
  const std::int64_t index =
      (std::int64_t{blockIdx.x} << plan.item_shift) + (threadIdx.x & ((1 << plan.item_shift) - 1));
  const std::int64_t matrix = plan.matrix_items.quotient(index);
  const std::int64_t stride = plan.matrix_items.value;
  const std::int64_t item = index - (matrix * stride);
  const Sum* pieces = static_cast<const Sum*>(plan.sums) + (matrix * plan.pieces * stride) + item;
  const std::int64_t outer = plan.batches.quotient(matrix);
  const std::int64_t row = plan.row_items.quotient(item);
  const item_place place{
      static_cast<int>(outer), static_cast<int>(matrix - (outer * plan.batches.value)),
      static_cast<int>(row), static_cast<int>(item - (row * plan.row_items.value))};
  const bool finishes = own_bundle == 0 && index < plan.items;

  // The first pass loads and stores nothing. It fetches the kernel's code and arguments while the
  // kernel before is still at work.
#pragma unroll 1
  for (int pass = 0; pass < 2; ++pass) {
    if (pass > 0) wait_for_prior_grid();
    const int bundles = pass > 0 ? plan.bundles : 1;
    part_total total;
#pragma unroll 1
    for (int first = 0; first < bundles; first += bundles_at_once) {
      const int piece = (first + own_bundle) * plan.bundle_pieces;
      const double sum = add_in_order<Bundle, Most>(
          pieces + (piece * stride), stride,
          index < plan.items && pass > 0 ? smaller(plan.bundle_pieces, plan.pieces - piece) : 0);
      if (bundles_at_once > 1) {
        __syncthreads();  // The last round's sums have been read.
        bundle_sums[threadIdx.x] = sum;
        __syncthreads();  // An item's first thread reads the others' sums.
      }
      const int count = finishes ? smaller(bundles_at_once, bundles - first) : 0;
#pragma unroll 4
      for (int i = 0; i < count; ++i) {
        // A whole run may stand for its first part.
        total.add(i == 0 ? sum : bundle_sums[threadIdx.x + (i << plan.item_shift)],
                  plan.pieces_are_slabs ? first + i : 0);
      }
    }
    store_item(plan.c, place, static_cast<Sum>(total.value()), finishes && pass > 0);
  }
}

template <class Sum, class Bundle>
auto kernel_for(int most) {
  if (most <= 4) return reduce_split_k_kernel<Sum, Bundle, 4>;
  return most <= 16 ? reduce_split_k_kernel<Sum, Bundle, 16>
                    : reduce_split_k_kernel<Sum, Bundle, 64>;
}

}  // namespace

void reduce_split_k(const context& ctx, const gemm_job& job, const job_output& output) {
  const bool of_slabs = job.piece_depth < job.order.part_depth;
  const std::int64_t matrix_items = std::int64_t{output.m} * output.n;
  reduce_plan plan{.sums = job.output.c.data,
                   .items = matrix_items * job.outers * job.batches,
                   .matrix_items = divisor(matrix_items),
                   .row_items = divisor(output.n),
                   .batches = divisor(job.batches),
                   .pieces = job.pieces,
                   .bundle_pieces = of_slabs
                                        ? static_cast<int>(job.order.part_depth / job.piece_depth)
                                        : part_total::run_parts,
                   .bundles = 0,
                   .pieces_are_slabs = of_slabs,
                   .item_shift = 0,
                   .c = output.c};
  plan.bundles = divide_up(plan.pieces, plan.bundle_pieces);
  // Eight neighbouring items fill a sector.
  const auto least_items = std::bit_ceil<unsigned>(std::min<std::int64_t>(plan.items, 8));
  plan.item_shift =
      std::countr_zero(std::max(threads / std::bit_ceil<unsigned>(plan.bundles), least_items));
  const int most = std::min(plan.pieces, plan.bundle_pieces);
  auto kernel = of_slabs ? kernel_for<float, float>(most) : kernel_for<float, double>(most);
  if (output.c.type == dtype::f64) kernel = kernel_for<double, double>(most);
  launch("gemm", kernel,
         {.blocks = static_cast<int>(divide_up(plan.items, std::int64_t{1} << plan.item_shift)),
          .threads = threads,
          .dependent = true},
         ctx.stream(), plan);
}

}  // namespace warpwright::detail::gemm::gpu

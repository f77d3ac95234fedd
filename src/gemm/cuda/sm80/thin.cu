#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/ptx/memory.cuh>
#include "core/ptx/barrier.cuh"
#include "core/ptx/mma.cuh"

#include "gemm/cuda/epilogue.cuh"
#include "gemm/cuda/scheduler.cuh"
#include "gemm/cuda/split.cuh"

namespace warpwright::detail::gemm::gpu {
namespace {

/// Enough that a warp has fetched and split its next block of k when its turn comes round.
constexpr int warps = 8;
constexpr int steps = k_block / 16;
constexpr int eighths = subtile_columns / 8;
constexpr int parts = parts_of(method::bf16x6);
constexpr int part_vectors = k_block / run_items;

/// A lane's sums of a subtile, as `stage_fragments` takes them.
struct alignas(vector_bytes) fragments {
  float of[eighths][4];
};

/// The low parts of B wait in shared memory. If they stayed in registers, the compiler would delay
/// computing them until the warp's turn, when other warps are waiting for it.
using low_runs = uint4[eighths][steps / 2][warp_width];

struct shared_memory {
  low_runs low_parts[warps];
  /// A block of k of the packed A for each warp. One vector of padding makes the rows start in
  /// different banks.
  uint4 a_rows[warps][subtile_rows][(parts * part_vectors) + 1];
  /// The two sets of sums that a warp passes to the next warp. The epilogue reuses this memory as
  /// its subtile.
  float4 handed_on[2][eighths][warp_width];
};

/// One block of k of a subtile's columns of B, as the operands of `mma_16x8x16`.
class split_columns {
 public:
  /// `first` is the block's first item in the subtile's first column. Columns from `columns` on
  /// repeat the last, and their sums are dropped.
  __device__ split_columns(const float* first, const gemm_operand& b, int columns, int depth,
                           low_runs& low)
      : low_(low) {
    const auto lane = static_cast<int>(threadIdx.x % warp_width);
    const int own_k = lane % 4 * 2;
    float items[eighths][steps / 2][run_items];
#pragma unroll
    for (int j = 0; j < eighths; ++j) {
      const float* from = first + (smaller((8 * j) + (lane / 4), columns - 1) * b.line_stride) +
                          (own_k * b.k_stride);
#pragma unroll
      for (int i = 0; i < k_block / 4; ++i) {
        const int k = (i / 2 * 8) + (i % 2);
        items[j][i / run_items][i % run_items] = k < depth - own_k ? __ldg(from) : 0;
        from += i % 2 == 0 ? b.k_stride : 7 * b.k_stride;
      }
    }
#pragma unroll
    for (int j = 0; j < eighths; ++j) {
#pragma unroll
      for (int run = 0; run < steps / 2; ++run) {
        uint4 split[parts];
        split_in_three(items[j][run], split);
        runs_[j][run][middle_part] = split[middle_part];
        runs_[j][run][high_part] = split[high_part];
        low_[j][run][lane] = split[low_part];
      }
    }
  }

  /// `sums += a * b` for one part of A and one part of B. The lane's row of A is at `a_row`.
  __device__ void multiply(fragments& sums, const uint4* a_row, bf16_part of_a,
                           bf16_part of_b) const {
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      std::uint32_t a[4];
      load_matrices<false>(a, shared_address(a_row + (of_a * part_vectors) + (2 * step)));
#pragma unroll
      for (int j = 0; j < eighths; ++j) {
        const uint4 run =
            of_b == low_part ? low_[j][step / 2][lane_index()] : runs_[j][step / 2][of_b % 2];
        mma_16x8x16<true>(sums.of[j], a,
                          {step % 2 == 0 ? run.x : run.z, step % 2 == 0 ? run.y : run.w});
      }
    }
  }

 private:
  uint4 runs_[eighths][steps / 2][2];
  low_runs& low_;
};

/// Prefetches a whole block of k of a subtile's columns, if B is K-major or MN-major.
__device__ void prefetch_block(const float* first, const gemm_operand& b, int columns) {
  const std::int64_t lane_place = b.k_stride == 1
                                      ? smaller(lane_index(), columns - 1) * b.line_stride
                                      : lane_index() * b.k_stride;
#pragma unroll
  for (int k = 0; k < k_block; k += warp_width)
    prefetch_to_l2(first + lane_place + (k * b.k_stride));
}

__device__ void hand_on(float4 (&shared)[eighths][warp_width], const fragments& sums) {
#pragma unroll
  for (int j = 0; j < eighths; ++j) shared[j][lane_index()] = bit_cast<float4>(sums.of[j]);
}

__device__ fragments take_over(const float4 (&shared)[eighths][warp_width]) {
  float4 loaded[eighths];
#pragma unroll
  for (int j = 0; j < eighths; ++j) loaded[j] = shared[j][lane_index()];
  return bit_cast<fragments>(loaded);
}

/// `bf16x6` for a few rows of A, where packing B would take longer than all the rest. A block takes
/// one subtile of C, and splits B in registers. To give the same bits as `split_method`, one chain
/// of sums must run through all of k. So warps take blocks of k in turn: each warp loads and splits
/// its block independently, waits for the sums, adds its products and passes the sums on.
__global__ void __launch_bounds__(warps* warp_width, 1)
    thin_kernel(const __grid_constant__ gemm_job job, const __grid_constant__ tile_order order,
                std::int64_t b_depth) {
  auto& [low_parts, a_rows, handed_on] = *reinterpret_cast<shared_memory*>(dynamic_shared());
  const tile_place tile = order[static_cast<int>(blockIdx.x)];
  const int warp = block_warp();
  const int lane = lane_index();
  const int rows = smaller(subtile_rows, job.output.m - tile.row);
  const auto* a = static_cast<const std::uint16_t*>(job.a.data) +
                  (tile.batch * job.a.batch_stride) + (tile.row * job.a.line_stride) +
                  (lane * run_items);
  const auto* b = static_cast<const float*>(job.b.data) + (tile.batch * job.b.batch_stride) +
                  (tile.column * job.b.line_stride);
  const uint4* a_row = &a_rows[warp][lane % subtile_rows][lane / subtile_rows];
  const std::int64_t first = tile.first_k / parts;
  const std::int64_t end = first + (tile.depth / parts);
  wait_for_prior_grid();

  for (std::int64_t k = first + (warp * k_block); k < end; k += warps * k_block) {
    __syncwarp();  // The last block of A has been read.
#pragma unroll 1
    for (int row = 0; row < rows; ++row) {
      copy_async_if<vector_bytes>(lane < parts * part_vectors,
                                  shared_address(a_rows[warp][row] + lane),
                                  a + (row * job.a.line_stride) + (k * parts));
    }
    const split_columns columns(b + (k * job.b.k_stride), job.b, job.output.n - tile.column,
                                static_cast<int>(smaller<std::int64_t>(b_depth - k, k_block)),
                                low_parts[warp]);
    if (k + ((warps + 1) * k_block) <= smaller(end, b_depth))
      prefetch_block(b + ((k + (warps * k_block)) * job.b.k_stride), job.b,
                     job.output.n - tile.column);
    wait_for_copies();
    __syncwarp();  // Every lane's copies have landed.
    fragments large{};
    columns.multiply(large, a_row, high_part, high_part);

    fragments small{};
    fragments sums{};
    if (k > first) {
      meet_warp(warp);  // The warp before has stored its sums.
      small = take_over(handed_on[0]);
      sums = take_over(handed_on[1]);
    }
    columns.multiply(small, a_row, middle_part, middle_part);
    columns.multiply(small, a_row, high_part, middle_part);
    columns.multiply(small, a_row, middle_part, high_part);
    columns.multiply(small, a_row, high_part, low_part);
    columns.multiply(small, a_row, low_part, high_part);
#pragma unroll
    for (int i = 0; i < 4 * eighths; ++i) sums.of[i / 4][i % 4] += large.of[i / 4][i % 4];
    if (k + k_block < end) {
      hand_on(handed_on[1], sums);
      hand_on(handed_on[0], small);
      meet_warp((warp + 1) % warps);
      continue;
    }

#pragma unroll
    for (int i = 0; i < 4 * eighths; ++i) sums.of[i / 4][i % 4] += small.of[i / 4][i % 4];
    auto* subtile = reinterpret_cast<float*>(handed_on);
    __syncwarp();  // Every lane has read its sums from `handed_on`.
    stage_fragments(subtile, sums.of[0]);
    store_subtile<float>(job.output, {tile.layer, tile.row, tile.column}, subtile);
  }
}

}  // namespace

void multiply_thin(const context& ctx, const gemm_job& job, std::int64_t b_depth) {
  const tile_order order(job, subtile_rows, subtile_columns);
  allow_shared_bytes(thin_kernel, ctx.device(), sizeof(shared_memory));
  launch("gemm", thin_kernel,
         {.blocks = order.count(),
          .threads = warps * warp_width,
          .shared_bytes = sizeof(shared_memory),
          .dependent = true},
         ctx.stream(), job, order, b_depth);
}

}  // namespace warpwright::detail::gemm::gpu

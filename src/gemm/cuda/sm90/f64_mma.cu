// f64 on Hopper's tensor cores. They compute an f64 `mma` as four fused multiply-adds in order of
// k, so the bits are those of `fma_kernel`.

#include <warpwright/detail/core/runtime.cuh>
#include "core/ptx/barrier.cuh"
#include "core/ptx/mma.cuh"
#include "core/ptx/wgmma.cuh"

#include "gemm/cuda/chain_totals.cuh"
#include "gemm/cuda/epilogue.cuh"
#include "gemm/cuda/sm90/ring_cursor.cuh"
#include "gemm/cuda/tuning.hpp"

// For other GPUs than Hopper the kernel is empty, which leaves its helpers unused.
#pragma nv_diag_suppress declared_but_not_referenced

namespace warpwright::detail::gemm::gpu {
namespace {

constexpr int stage_depth = 16;
constexpr int step_depth = 4;
/// More would keep no more of memory busy.
constexpr int max_stages = 16;

/// What A and B are padded with. Past the end of k the products are -0, which changes no sum.
__device__ const double paddings[2] = {-0.0, 0.0};

/// One operand's share of a stage, which is K-major if `AlongK` and otherwise MN-major. Items are
/// swizzled in fours, so that the four lines by four k that half a warp reads lie in different
/// banks.
template <int Lines, bool AlongK>
struct operand_stage {
  static constexpr int items = Lines * stage_depth;

  __device__ static unsigned index(unsigned line, unsigned k) {
    return AlongK ? (line * stage_depth) + (k ^ (line % 4 * 4))
                  : (k * Lines) + (line ^ (k % 4 * 4));
  }

  /// Reads the item that is `line`, a multiple of 8, and `k`, a multiple of 4, on from the one at
  /// shared address `first`, whose line is in the first 8 of a 16 and whose k is under 4.
  __device__ static double read(std::uint32_t first, unsigned line, unsigned k) {
    const std::uint32_t swizzled = first ^ ((AlongK ? k : line % 16) * sizeof(double));
    return static_cast<const double*>(__cvta_shared_to_generic(
        swizzled))[AlongK ? line * stage_depth : (k * Lines) + (line / 16 * 16)];
  }

  /// `in_pairs` says whether the operand's strides and alignment let neighbours be copied together.
  __device__ operand_stage(const gemm_operand& source, bool in_pairs, const tile_place& tile,
                           int first_line, int lines)
      : source_(source),
        next_(matrix_at<double>(source, tile) + (first_line * source.line_stride) +
              (tile.first_k * source.k_stride)),
        lines_(lines - first_line),
        in_pairs_(in_pairs && (AlongK || lines_ >= Lines || lines_ % 2 == 0)) {}

  /// Starts to copy the next stage, of which `depth` of k exists. Lines past the operand's end are
  /// not copied, and their sums are dropped.
  __device__ __forceinline__ void copy(std::uint32_t stage, int depth, const double* padding) {
    if (depth < stage_depth) {
      copy_as<1, true>(stage, depth, padding);
    } else {
      in_pairs_ ? copy_as<2, false>(stage, depth, padding)
                : copy_as<1, false>(stage, depth, padding);
    }
    next_ += stage_depth * source_.k_stride;
  }

 private:
  template <int Width, bool IsShort>
  __device__ __forceinline__ void copy_as(std::uint32_t stage, int depth,
                                          const double* padding) const {
    constexpr unsigned row_threads = (AlongK ? stage_depth : Lines) / Width;
    constexpr int at_once = warpgroup_threads / row_threads;
    const auto row = static_cast<int>(threadIdx.x / row_threads);
    const auto column = static_cast<int>(threadIdx.x % row_threads * Width);
    const std::int64_t row_stride = AlongK ? source_.line_stride : source_.k_stride;
    const double* from =
        next_ + (row * row_stride) + (column * (AlongK ? source_.k_stride : source_.line_stride));
    constexpr int unrolled = IsShort ? 1 : 16;
#pragma unroll unrolled
    for (int i = 0; i < items / Width / warpgroup_threads; ++i, from += at_once * row_stride) {
      const int line = AlongK ? row + (i * at_once) : column;
      const int k = AlongK ? column : row + (i * at_once);
      copy_async_if<Width * sizeof(double)>(line < lines_,
                                            stage + (index(line, k) * sizeof(double)),
                                            IsShort && k >= depth ? padding : from);
    }
  }

  const gemm_operand& source_;
  const double* next_;
  int lines_;
  bool in_pairs_;
};

/// A multiplying warp has `down` subtiles, one above another, which are `eighths` times 8 wide.
template <block_tile Tile>
struct tile_shape {
  static constexpr int rows = Tile.rows;
  static constexpr int columns = Tile.columns;
  static constexpr int resident = Tile.resident;
  static constexpr int warps_across = larger(Tile.columns / subtile_columns, 2);
  static constexpr int eighths = Tile.columns / warps_across / 8;
  static constexpr int down = larger(Tile.rows / subtile_rows * warps_across / 8, 1);
  static constexpr int warps = Tile.rows / subtile_rows / down * warps_across;
  static constexpr int threads = warpgroup_threads + (warps * warp_width);
  static constexpr int stage_items = (Tile.rows + Tile.columns) * stage_depth;
};

/// Shared memory holds the barriers, the ring, and then each multiplying warp's totals. The
/// epilogue reuses those as its subtile.
struct ring_plan {
  tile_order order;
  int stages;
  int warp_items;
  bool a_in_pairs;
  bool b_in_pairs;
  gemm_job job;

  static constexpr int barriers_bytes = 2 * max_stages * barrier_bytes;

  __device__ static std::uint32_t full(int stage) {
    return shared_address(dynamic_shared()) + (stage * barrier_bytes);
  }
  __device__ static std::uint32_t empty(int stage) { return full(max_stages + stage); }
  __device__ static double* ring() {
    return reinterpret_cast<double*>(dynamic_shared() + barriers_bytes);
  }
};

template <class Shape, class StageA, class StageB>
__device__ __forceinline__ void fill_ring(const ring_plan& plan) {
  const gemm_job& job = plan.job;
  ring_cursor cursor;
  for (auto index = static_cast<int>(blockIdx.x); index < plan.order.count();
       index += static_cast<int>(gridDim.x)) {
    const tile_place tile = plan.order[index];
    StageA a(job.a, plan.a_in_pairs, tile, tile.row, job.output.m);
    StageB b(job.b, plan.b_in_pairs, tile, tile.column, job.output.n);
#pragma unroll 1
    for (std::int64_t left = tile.depth; left > 0;
         left -= stage_depth, cursor.advance(plan.stages)) {
      const std::uint32_t stage =
          shared_address(ring_plan::ring() + (cursor.stage * Shape::stage_items));
      const auto depth = static_cast<int>(smaller<std::int64_t>(left, stage_depth));
      wait_for_phase(ring_plan::empty(cursor.stage), cursor.parity ^ 1);
      a.copy(stage, depth, paddings);
      b.copy(stage + (StageA::items * sizeof(double)), depth, paddings + 1);
      arrive_after_copies(ring_plan::full(cursor.stage));
    }
  }
  wait_for_copies();
}

template <int Down, int Eighths, class StageA, class StageB>
__device__ __forceinline__ void multiply_stage(double (&sums)[Down * Eighths][4], std::uint32_t a,
                                               std::uint32_t b) {
  double columns[Eighths][4];
#pragma unroll
  for (int i = 0; i < 4 * Eighths; ++i)
    columns[i / 4][i % 4] = StageB::read(b, i / 4 * 8, i % 4 * step_depth);
#pragma unroll
  for (int i = 0; i < Down; ++i) {
    double rows[8];
#pragma unroll
    for (int j = 0; j < 8; ++j)
      rows[j] = StageA::read(a, (i * subtile_rows) + (j % 2 * 8), j / 2 * step_depth);
#pragma unroll
    for (int j = 0; j < Eighths; ++j) mma_16x8x16(sums[(i * Eighths) + j], rows, columns[j]);
  }
}

template <class Shape, class StageA, class StageB>
__device__ __forceinline__ void multiply_tiles(const ring_plan& plan, int warp) {
  const gemm_job& job = plan.job;
  constexpr int eighths = Shape::eighths;
  const int warp_row = warp / Shape::warps_across * Shape::down * subtile_rows;
  const int warp_column = warp % Shape::warps_across * 8 * eighths;
  const unsigned lane_line = threadIdx.x % warp_width / step_depth;
  const unsigned lane_k = threadIdx.x % step_depth;
  const std::uint32_t first_a =
      shared_address(ring_plan::ring() + StageA::index(warp_row + lane_line, lane_k));
  const std::uint32_t first_b = shared_address(ring_plan::ring() + StageA::items +
                                               StageB::index(warp_column + lane_line, lane_k));
  double* own = ring_plan::ring() + (plan.stages * Shape::stage_items) + (warp * plan.warp_items);
  ring_cursor cursor;
  for (auto index = static_cast<int>(blockIdx.x); index < plan.order.count();
       index += static_cast<int>(gridDim.x)) {
    const tile_place tile = plan.order[index];
    const item_place corner = corner_of(tile).moved(warp_row, warp_column);
    const bool is_inside = corner.row < job.output.m && corner.column < job.output.n;
    double sums[Shape::down * eighths][4] = {};
    chain_totals<double, 4 * Shape::down * eighths, stage_depth> totals(
        own, job.order.slab_depth < job.k);
#pragma unroll 1
    for (std::int64_t left = tile.depth; left > 0;
         left -= stage_depth, cursor.advance(plan.stages)) {
      const std::uint32_t stage = cursor.stage * Shape::stage_items * sizeof(double);
      wait_for_phase(ring_plan::full(cursor.stage), cursor.parity);
      if (is_inside)
        multiply_stage<Shape::down, eighths, StageA, StageB>(sums, first_a + stage,
                                                             first_b + stage);
      arrive(ring_plan::empty(cursor.stage));
      if (left > stage_depth) totals.end_chunk(sums[0]);
    }
    totals.finish(sums[0]);
    __syncwarp();  // Every lane has read its totals.
#pragma unroll 1
    for (int subtile = 0; subtile < Shape::down; ++subtile) {
#pragma unroll
      for (int i = 0; i < Shape::down; ++i) {
        if (i == subtile) stage_fragments<eighths>(own, sums[eighths * i]);
      }
      store_subtile<double>(job.output, corner.moved(subtile * subtile_rows, 0), tile.row_end, own,
                            8 * eighths);
    }
  }
}

/// A persistent, warp-specialised kernel. One warpgroup fills a ring of stages, across tile
/// boundaries. The other warps multiply and never wait for each other, so one warp's totals and
/// epilogue are hidden behind another's products.
template <class Shape, bool AlongKA, bool AlongKB>
__global__ void __launch_bounds__(Shape::threads, Shape::resident)
    f64_mma_kernel(const __grid_constant__ ring_plan plan) {
  if constexpr (compiles_wgmma) {
    using stage_a = operand_stage<Shape::rows, AlongKA>;
    using stage_b = operand_stage<Shape::columns, AlongKB>;
    constexpr bool trades_registers = Shape::down == 4;
    if (const auto stage = static_cast<int>(threadIdx.x); stage < plan.stages) {
      init_barrier(ring_plan::full(stage), warpgroup_threads);
      init_barrier(ring_plan::empty(stage), Shape::warps * warp_width);
    }
    __syncthreads();  // The barriers are set up.
    wait_for_prior_grid();
    if (block_warp() < 4) {
      if constexpr (trades_registers) lower_registers<56>();
      fill_ring<Shape, stage_a, stage_b>(plan);
    } else {
      if constexpr (trades_registers) raise_registers<224>();
      multiply_tiles<Shape, stage_a, stage_b>(plan, block_warp() - 4);
    }
  }
}

template <block_tile Tile>
void launch_f64_mma(const context& ctx, const gemm_job& job) {
  using shape = tile_shape<Tile>;
  const bool has_slabs = smaller(job.k, job.piece_depth) > job.order.slab_depth;
  const auto in_pairs = [&](const gemm_operand& source, int lines) {
    const std::int64_t stride = runs_along_k(source) ? source.k_stride : source.line_stride;
    return stride == 1 && major_order_of(source, lines, job.k) ==
                              (runs_along_k(source) ? major_order::k_major : major_order::mn_major);
  };
  ring_plan plan{tile_order(job, Tile.rows, Tile.columns),
                 0,
                 subtile_items * (has_slabs ? shape::down : 1),
                 in_pairs(job.a, job.output.m),
                 in_pairs(job.b, job.output.n),
                 job};
  // A lone block takes more of the shared memory, to have more loads in flight.
  const int multiprocessors = device_attribute(ctx.device(), cudaDevAttrMultiProcessorCount);
  const int resident = smaller(Tile.resident, divide_up(plan.order.count(), multiprocessors));
  constexpr int reserved_bytes = 1024;  // By the system, for each block.
  const auto room = ((max_shared_bytes(ctx.device()) + reserved_bytes) / resident) - reserved_bytes;
  const std::size_t fixed_bytes =
      ring_plan::barriers_bytes + (shape::warps * plan.warp_items * sizeof(double));
  constexpr std::size_t stage_bytes = shape::stage_items * sizeof(double);
  // Single items pass through L1, which has only the memory that the ring leaves.
  const int useful = plan.a_in_pairs && plan.b_in_pairs ? max_stages : 4;
  plan.stages = smaller(static_cast<int>((room - fixed_bytes) / stage_bytes), useful);

  constexpr decltype(&f64_mma_kernel<shape, false, false>) kernels[2][2] = {
      {f64_mma_kernel<shape, false, false>, f64_mma_kernel<shape, false, true>},
      {f64_mma_kernel<shape, true, false>, f64_mma_kernel<shape, true, true>}};
  const auto kernel = kernels[runs_along_k(job.a) ? 1 : 0][runs_along_k(job.b) ? 1 : 0];
  const std::size_t bytes = fixed_bytes + (plan.stages * stage_bytes);
  allow_shared_bytes(kernel, ctx.device(), bytes);
  // Blocks that share a multiprocessor may all get a tile of the last, short round. With few rounds
  // that costs more than starting a block for each tile.
  const int at_once = resident * multiprocessors;
  const bool persists = resident == 1 || plan.order.count() > 3 * at_once;
  launch("gemm", kernel,
         {.blocks = persists ? smaller(plan.order.count(), at_once) : plan.order.count(),
          .threads = shape::threads,
          .shared_bytes = bytes,
          .dependent = true},
         ctx.stream(), plan);
}

}  // namespace

void multiply_by_f64_mma(const context& ctx, const gemm_job& job, const gemm_tile& tile) {
  const auto is = [&](const block_tile& each) {
    return tile.rows == each.rows && tile.columns == each.columns;
  };
  if (is(f64_mma_tiles[0])) return launch_f64_mma<f64_mma_tiles[0]>(ctx, job);
  if (is(f64_mma_tiles[1])) return launch_f64_mma<f64_mma_tiles[1]>(ctx, job);
  if (is(f64_mma_tiles[2])) return launch_f64_mma<f64_mma_tiles[2]>(ctx, job);
  if (is(f64_mma_tiles[3])) return launch_f64_mma<f64_mma_tiles[3]>(ctx, job);
  launch_f64_mma<f64_mma_tiles[4]>(ctx, job);
}

}  // namespace warpwright::detail::gemm::gpu

#pragma once

#include <cstdint>

#include "gemm/cuda/pack.hpp"
#include "gemm/cuda/sm90/wgmma_ring.cuh"
#include "gemm/cuda/split.cuh"

// What a warp of Hopper's kernel does with the sums of a slab. Meanwhile the other warpgroup keeps
// the tensor cores busy.

namespace warpwright::detail::gemm::gpu {

/// The sums of a thread's finished slabs; see `totals_in_registers`.
template <class Method>
class slab_totals {
 public:
  static constexpr int size = Method::max_width / 2;

  __device__ __forceinline__ void clear() {
#pragma unroll
    for (float& total : kept_) total = -0.0F;
  }

  /// Adds a slab's sums to the totals, and leaves anything in `sums`.
  __device__ __forceinline__ void take(const wgmma_plan& plan, float (&sums)[size],
                                       std::byte* staging, bool is_first) {
    if (!for_each_kept(plan, [&](int i) { kept_[i] += sums[i]; })) return;
    if (is_first) {
      wait_for_box_reads<0>();  // TMA has read the last tile's results from the staging area.
      __syncwarp();
    } else {
      // No other registers are free, and loading one vector at a time would take several times as
      // long.
      load_staged(sums, staging);
      pin_sums<size - kept>(sums);
#pragma unroll
      for (int i = kept; i < size; ++i) sums[i] += sums[i - kept];
    }
#pragma unroll
    for (int i = kept; i < size; i += 4)
      staged(staging, i) = {sums[i], sums[i + 1], sums[i + 2], sums[i + 3]};
  }

  __device__ __forceinline__ void add_to(const wgmma_plan& plan, float (&sums)[size],
                                         std::byte* staging) {
    if (!for_each_kept(plan, [&](int i) { sums[i] += kept_[i]; })) return;
    load_staged(kept_, staging);
    __syncwarp();  // The totals have been read, and the epilogue may take their place.
#pragma unroll
    for (int i = kept; i < size; ++i) sums[i] += kept_[i - kept];
  }

 private:
  static constexpr int kept = smaller(totals_in_registers(Method::kind), size);

  __device__ static float4& staged(std::byte* staging, int index) {
    return reinterpret_cast<float4*>(staging)[((index - kept) / 4 * warp_width) + lane_index()];
  }

  __device__ __forceinline__ static void load_staged(float* to, std::byte* staging) {
#pragma unroll
    for (int i = kept; i < size; i += 4, to += 4) {
      const float4 four = staged(staging, i);
      to[0] = four.x;
      to[1] = four.y;
      to[2] = four.z;
      to[3] = four.w;
    }
  }

  /// Returns whether the tile has further sums, which are staged.
  template <class Visit>
  __device__ __forceinline__ static bool for_each_kept(const wgmma_plan& plan, Visit visit) {
#pragma unroll
    for (int i = 0; i < kept; ++i) {
      if (i == 32 && plan.tile.columns <= 64) return false;
      visit(i);
    }
    return plan.tile.columns > 2 * kept;
  }

  float kept_[kept];
};

__device__ inline const std::uint32_t* peaks_of(const gemm_job& job, const unsplit_operand& operand,
                                                const tile_place& tile, int lines) {
  return operand.peaks +
         (matrix_counts(operand.items, job.outers, job.batches).index_of(tile.outer, tile.batch) *
          peaks_in(job.how, lines, job.k));
}

/// For `bf16x6`: sums again the items of a slab that may have overflowed. The slab starts at the
/// tile's block of k number `block`, and the warp's rows at `row`.
template <int Size>
__device__ __forceinline__ void redo_overflows(const wgmma_plan& plan, const tile_place& tile,
                                               int row, int block, float (&sums)[Size]) {
  const gemm_job& job = plan.job;
  float probe = 0;  // A NaN if any sum is not finite.
#pragma unroll
  for (const float sum : sums) probe = fmaf(sum, 0, probe);
  if (__any_sync(all_lanes, static_cast<int>(isnan(probe))) == 0 || row >= tile.row_end) return;

  const int lane = lane_index();
  const int first_k = static_cast<int>(tile.first_k) + (block * k_block);
  const int depth = smaller<int>(in_slabs.slab_depth, static_cast<int>(job.k) - first_k);
  const int last_row = smaller(row + subtile_rows, tile.row_end) - 1;
  const int last_column = smaller(tile.column + plan.tile.columns, job.output.n) - 1;
  const auto peak = [&](const unsplit_operand& operand, int lines, int first, int last) {
    const int line = smaller(first + (lane / 4 * pack_lines), last);
    const int k = first_k + smaller(lane % 4 * k_block, depth - 1);
    return __ldg(peaks_of(job, operand, tile, lines) +
                 (line / pack_lines * divide_up<std::int64_t>(job.k, k_block)) + (k / k_block));
  };
  const std::uint32_t large = peak(job.unsplit_a, job.output.m, row, last_row) |
                              peak(job.unsplit_b, job.output.n, tile.column, last_column);
  if (__any_sync(all_lanes, static_cast<int>(large)) == 0) return;

  const auto line_at = [&](const gemm_operand& source, int line, int last) {
    return matrix_at<float>(source, tile) +
           (smaller(line + (lane / 4), last) * source.line_stride) + (first_k * source.k_stride);
  };
  const gemm_operand& a = job.unsplit_a.items;
  const gemm_operand& b = job.unsplit_b.items;
  const float* const rows[2] = {line_at(a, row, last_row), line_at(a, row + 8, last_row)};
#pragma unroll
  for (int first = 0; first < 2 * Size; first += subtile_columns) {
    if (tile.column + first > last_column) break;
    const auto column_at = [&](int eighth) {
      return line_at(b, tile.column + first + (8 * eighth), last_column);
    };
    const float* const columns[] = {column_at(0), column_at(1), column_at(2), column_at(3)};
    redo_in_f64(sums + (first / 2), rows, columns, a.k_stride, b.k_stride, depth);
  }
}

/// For `f16x3`, on a tile's final sums. The warp's rows start at `row`.
template <int Size>
__device__ __forceinline__ void undo_line_scales(const wgmma_plan& plan, const tile_place& tile,
                                                 int row, float (&sums)[Size]) {
  const gemm_job& job = plan.job;
  const int lane = lane_index();
  const auto scale_of = [&](const unsplit_operand& operand, int lines, int line) {
    return f16x3_scale(__ldg(peaks_of(job, operand, tile, lines) + smaller(line, lines - 1)));
  };
  const int row_scales[2] = {scale_of(job.unsplit_a, job.output.m, row + (lane / 4)),
                             scale_of(job.unsplit_a, job.output.m, row + (lane / 4) + 8)};
  int column_scales[2 * Size / warp_width];
#pragma unroll
  for (int i = 0; i < 2 * Size / warp_width; ++i)
    column_scales[i] = scale_of(job.unsplit_b, job.output.n, tile.column + lane + (i * warp_width));
#pragma unroll
  for (int i = 0; i < Size; ++i) {
    const int column = (i / 4 * 8) + (i % 2);
    const int scale = row_scales[i / 2 % 2] +
                      shuffle(column_scales[column / warp_width], column + (lane % 4 * 2));
    // In f64, since the scale may be beyond f32's range.
    sums[i] = static_cast<float>(sums[i] * __hiloint2double((1023 - scale) << 20, 0));
  }
}

}  // namespace warpwright::detail::gemm::gpu

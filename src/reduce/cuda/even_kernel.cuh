#pragma once

#include <cstdint>

#include <warpwright/detail/core/last_arrival.cuh>

#include "reduce/cuda/exact_slices.cuh"
#include "reduce/cuda/staged_run.cuh"

// Reduces slices of one length, in one launch. A group of neighbouring slices goes to one warp, to
// several warps of a block, or to several blocks, which take its tiles in turn. The last block to
// arrive merges the blocks' results.

namespace warpwright::detail::reduce::gpu {

/// The total of `load(i)` over every `step`th `i` from `first` up to `end`.
template <class Fold, class Load>
__device__ tally<Fold> total_of(int first, int end, int step, Load load) {
  constexpr int batch = sizeof(tally<Fold>) <= 32 ? 4 : 2;  // Loads in flight.
  tally<Fold> total;
#pragma unroll 1
  for (; first < end; first += batch * step) {
    tally<Fold> loaded[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      if (first + (i * step) < end) loaded[i] = load(first + (i * step));
    }
#pragma unroll
    for (const tally<Fold>& each : loaded) total = total + each;
  }
  return total;
}

/// Merges the totals of the warps and blocks that share a group. Returns true in the warp that ends
/// with them. The whole block calls this.
template <class Fold>
__device__ bool merge_sharers(const tile_job& job, tally<Fold>& total, team lanes) {
  const int warp = block_warp();
  const int sharers = 1 << job.warp_bits;
  const bool leads = (warp & (sharers - 1)) == 0;
  const int slice = lane_index() >> job.team_bits;
  const bool exists = slice < job.sides[kept_side];
  const auto handed_by = [&](int each) {
    return reinterpret_cast<tally<Fold>*>(dynamic_shared() + (each * job.stage_bytes)) + slice;
  };
#pragma unroll 1
  for (bool has_all_blocks = gridDim.y == 1;; has_all_blocks = true) {
    __syncwarp();  // The stage has been read.
    if (lanes.member == 0) *handed_by(warp) = total;
    __syncthreads();  // Every warp's totals are stored.
    if (leads) {
      total = {};
#pragma unroll 1
      for (int each = lanes.member; each < sharers; each += lanes.size)
        total = total + *handed_by(warp + each);
      total = team_total(total, lanes, smaller(lanes.size, sharers));
    }
    if (has_all_blocks) return leads;

    auto* partials = static_cast<tally<Fold>*>(job.partials) +
                     (std::int64_t{blockIdx.x} * gridDim.y * job.sides[kept_side]) + slice;
    if (leads && exists && lanes.member == 0) partials[blockIdx.y * job.sides[kept_side]] = total;
    const bool is_last = leads && warp_arrives_last(job.tickets() + blockIdx.x, gridDim.y);
    if (__syncthreads_or(static_cast<int>(is_last)) == 0) return false;
    total = total_of<Fold>((warp * lanes.size) + lanes.member,
                           exists ? static_cast<int>(gridDim.y) : 0, block_warps * lanes.size,
                           [&](int block) { return partials[block * job.sides[kept_side]]; });
    total = team_total(total, lanes, lanes.size);
  }
}

/// A tile of more slices than the warp has lanes holds all their items, and is folded in batches.
template <class Fold, copy_kind LastCopy>
__global__ void __launch_bounds__(block_threads, Fold::resident_blocks)
    even_kernel(const __grid_constant__ Fold fold, const __grid_constant__ tile_job job) {
  wait_for_prior_grid();
  const slicing& slices = job.slices;
  const int warp = block_warp();
  const std::int64_t group = ((std::int64_t{blockIdx.x} * block_warps) + warp) >> job.warp_bits;
  const int stage = warp * job.stage_bytes;
  const team lanes{lane_index() & ((1 << job.team_bits) - 1), 1 << job.team_bits};
  const std::int64_t length = slices.counts[reduced_side];
  const std::int64_t first_slice = group * job.sides[kept_side];
  const auto width = static_cast<int>(
      smaller<std::int64_t>(slices.counts[kept_side] - first_slice, job.sides[kept_side]));
  const int depth = job.sides[reduced_side];
  const int piece =
      static_cast<int>(blockIdx.y << job.warp_bits) + (warp & ((1 << job.warp_bits) - 1));
  const std::int64_t first_item = width > 0 ? std::int64_t{piece} * depth : length;

  staged_tile staged{};
  bool undecided = false;
  int batch = 0;
#pragma unroll 1
  do {
    const int slice = (batch * warp_width) + (lane_index() >> job.team_bits);
    tally<Fold> total;
#pragma unroll 1
    for (std::int64_t item = first_item; item < length;
         item += static_cast<int>(gridDim.y << job.warp_bits) * depth) {
      const auto items = static_cast<int>(smaller<std::int64_t>(length - item, depth));
      if (batch == 0)
        staged = stage_tile<LastCopy>(job, stage, {{first_slice, item}, {width, items}});
      const auto part =
          tally<Fold>::of(fold, staged_run<false>(job, staged, slice, 0, slice < width ? items : 0,
                                                  item, lanes, ((items - 1) >> job.team_bits) + 1));
      total = item == first_item ? part : total + part;
    }
    total = team_total(total, lanes, lanes.size);
    const bool has_total = job.warp_bits == 0 || merge_sharers(job, total, lanes);
    if (has_total && lanes.member == 0 && slice < width) {
      std::int64_t place = first_slice + slice;
      if (!job.in_order) [[unlikely]]
        place = slices.offset(output_role, kept_side, place);
      undecided |= !total.write(fold, job.results, place);
    }
    __syncwarp();  // The lanes join up again.
  } while (++batch * warp_width < width);

  if constexpr (Fold::estimates) {
    if (__any_sync(all_lanes, static_cast<int>(undecided)) == 0) [[likely]]
      return;
    if (job.defers) {
      job.zeros->marked = 1;
    } else {
      finish_exactly(job, stage, {0, 1, first_slice, width});
    }
  }
}

}  // namespace warpwright::detail::reduce::gpu

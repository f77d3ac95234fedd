#pragma once

#include <cstdint>

#include "sort/cuda/pass_planner.cuh"

namespace warpwright::detail::sort::gpu {

/// Turns the warps' counts of a tile into the ranks at which their keys start, and clears the
/// counts. Each of the first `digit_count` threads gets its digit's total. `starts` may be null.
template <int Warps>
__device__ unsigned record_tile(unsigned (&counts)[Warps][digit_count],
                                count_scan_storage<Warps * warp_width>& scan,
                                std::uint16_t* starts) {
  const unsigned digit = threadIdx.x;
  unsigned own[Warps];
  unsigned total = 0;
  if (digit < digit_count) {
#pragma unroll
    for (int warp = 0; warp < Warps; ++warp) {
      own[warp] = counts[warp][digit];
      counts[warp][digit] = 0;
      total += own[warp];
    }
  }
  unsigned rank = scan_counts(total, scan).earlier;
  if (digit < digit_count && starts != nullptr) {
#pragma unroll
    for (int warp = 0; warp < Warps; rank += own[warp++])
      starts[(warp * digit_count) + digit] = rank;
  }
  return total;
}

/// Adds this warp's stretch of a tile to its `counts`, and shows each code to `see`.
template <bool Stable, class Word, class See>
__device__ __forceinline__ void count_tile(const pass_arguments<Word>& call, const pass_step& step,
                                           const key_tile& tile, unsigned* counts, See see) {
  constexpr int batch = 16;
  for_each_batch<Stable, batch>(call, call.keys.at(step.from, tile.segment_begin), tile.begin,
                                tile.count,
                                [&](const auto& codes, int /*first*/, auto valid, int rounds) {
                                  for_each_round<batch>(rounds, [&](int i) {
                                    if (i >= valid) return;
                                    atomicAdd(counts + digit_at(codes[i], step.shift), 1);
                                    see(codes[i]);
                                  });
                                });
  __syncthreads();  // The tile is counted.
}

__device__ inline void clear_warp_counts(unsigned* counts) {
  for (unsigned digit = threadIdx.x % warp_width; digit < digit_count; digit += warp_width)
    counts[digit] = 0;
  __syncwarp();  // The warp's counts are zero.
}

/// A block counts the digits of a group of tiles.
template <class Word, bool Stable>
__global__ void __launch_bounds__(pass_threads<Stable>, 1024 / pass_threads<Stable>)
    count_kernel(const __grid_constant__ pass_arguments<Word> call) {
  constexpr int warps = pass_warps(Stable);
  __shared__ unsigned counts[warps][digit_count];
  __shared__ count_scan_storage<pass_threads<Stable>> scan;
  __shared__ unsigned long long varying;
  unsigned* own = counts[threadIdx.x / warp_width];
  if (threadIdx.x == 0) varying = 0;
  clear_warp_counts(own);
  wait_for_prior_grid();
  const pass_step step = call.counted_step();
  if (!step.runs) return;

  const tile_list<Word> tiles(call);
  const unsigned end = smaller((blockIdx.x + 1) * tiles.group_tiles(), tiles.count());
  unsigned running = 0;
  Word any_set = 0;
  Word all_set = ~Word{0};
  for (unsigned index = blockIdx.x * tiles.group_tiles(); index < end; ++index) {
    count_tile<Stable>(call, step, tiles[index], own, [&](Word code) {
      any_set |= code;
      all_set &= code;
    });
    const bool has_room = index < tiles.template records<Stable>();
    running += record_tile(counts, scan, has_room ? tiles.template record<Stable>(index) : nullptr);
    if (threadIdx.x < digit_count) tiles.counts_of(index)[threadIdx.x] = running;
  }
  if (!call.is_first() || blockIdx.x >= tiles.groups()) return;

  // Find the bits that differ from one reference key, which is the same in every block.
  const Word head = load_code<Stable>(call.order, call.keys.at(ping_pong::input),
                                      call.keys.item_bytes, tiles[0].begin);
  const Word bits = warp_or<Word>((any_set & ~head) | (~all_set & head));
  if (lane_index() == 0) atomicOr(&varying, bits);
  __syncthreads();  // Every warp's bits are in.
  if (threadIdx.x == 0) call.group_varying[blockIdx.x] = varying;
}

inline constexpr int group_scan_blocks = digit_count / warp_width;
inline constexpr int group_scan_threads = planner_threads;

/// Scans the groups' counts. A block takes 32 digits, and each of its warps takes a stretch of the
/// groups. In the first pass, one extra block makes the plan.
template <class Word>
__global__ void __launch_bounds__(group_scan_threads)
    group_scan_kernel(const __grid_constant__ pass_arguments<Word> call, pass_outline outline) {
  constexpr int warps = group_scan_threads / warp_width;
  __shared__ std::uint64_t totals[warps][warp_width];
  wait_for_prior_grid();
  const pass_step step = call.counted_step();
  if (!step.runs) return;
  const tile_list<Word> tiles(call);
  const unsigned groups = tiles.groups();
  if (blockIdx.x == group_scan_blocks) return make_plan(call, outline, groups);
  if (blockIdx.x + threadIdx.x == 0) call.plan->tiles_taken = 0;

  const unsigned warp = threadIdx.x / warp_width;
  const unsigned lane = threadIdx.x % warp_width;
  const unsigned digit = (blockIdx.x * warp_width) + lane;
  const auto stretch = static_cast<int>(divide_up<unsigned>(groups, warps));
  const unsigned first = warp * stretch;
  constexpr int most = max_groups / warps;
  unsigned counts[most];
  std::uint64_t sum = 0;
  for_each_round<most>(stretch, [&](int i) {
    const unsigned last_tile = smaller((first + i + 1) * tiles.group_tiles(), tiles.count()) - 1;
    counts[i] = i < stretch && first + i < groups ? tiles.counts_of(last_tile)[digit] : 0;
  });
  for_each_round<most>(stretch, [&](int i) { sum += counts[i]; });
  totals[warp][lane] = sum;
  __syncthreads();  // Every stretch's sum is stored.
  sum = 0;
  for (unsigned other = 0; other < warp; ++other) sum += totals[other][lane];
  for_each_round<most>(stretch, [&](int i) {
    if (i < stretch && first + i < groups)
      call.group_counts[((first + i) * digit_count) + digit] = sum;
    sum += counts[i];
  });
}

}  // namespace warpwright::detail::sort::gpu

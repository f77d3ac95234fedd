#pragma once

#include <cstdint>

#include <warpwright/detail/segmented/merge_pieces.cuh>

#include "reduce/cuda/exact_slices.cuh"
#include "reduce/cuda/staged_run.cuh"

// Shares out segments by offsets, in one launch and at one speed whatever their lengths. The rows
// and the segments together form one path, which is cut into ranges of equal length (Merrill and
// Garland, "Merge-based parallel sparse matrix-vector multiplication", 2016). A warp walks one
// range of one strip of columns. Only a long segment is cut between ranges, and its pieces meet in
// a tree.

namespace warpwright::detail::reduce::gpu {

/// A place on the path: `skipped` rows into `segment`, which is row `row` of the array.
struct path_place {
  std::int64_t segment;
  std::int64_t skipped;
  std::int64_t row;
};

/// A warp's number. Ranges differ in their true cost, so a block's warps take ranges far apart.
__device__ inline std::int64_t path_warp() {
  return (std::int64_t{block_warp()} * gridDim.x) + blockIdx.x;
}

/// Even for bad offsets, the ranges cover every segment and stay inside the array.
class segment_path {
 public:
  __device__ explicit segment_path(const tile_job& job)
      : job_(job), offsets_(job.slices.offsets), segments_(job.slices.live_segments()) {}

  static constexpr int half = warp_width / 2;

  /// The range in which a segment's row lies.
  __device__ std::int64_t range_of(std::int64_t segment, std::int64_t row) const {
    return smaller(position(segment, row) / range_length(), job_.ranges.value - 1);
  }

  /// Where range `boundary` starts. Each half of the warp makes one search.
  __device__ path_place find(std::int64_t boundary) const {
    const std::int64_t segments = segments_;
    if (job_.ranges.value == 1) return {boundary * segments, 0, offsets_.covered().end};
    const int member = lane_index() % half;
    // The first probes lie ever further on each side of where even segments would put the place.
    const int reach = ((1 << (3 * abs(member - (half / 2)))) - 1) / 7;
    std::int64_t probe =
        static_cast<std::int64_t>(static_cast<double>(job_.ranges.reciprocal) * 0x1p-64 *
                                  static_cast<double>(boundary) * static_cast<double>(segments)) +
        (member < half / 2 ? -reach : reach);
    const std::int64_t length = range_length();
    const std::int64_t target = boundary * length;
    // The first segment that ends after the target is in `[low, high]`.
    std::int64_t low = boundary == job_.ranges.value ? segments : 0;
    std::int64_t high = boundary == 0 ? 0 : segments;
#pragma unroll 1
    while (__any_sync(all_lanes, static_cast<int>(low < high)) != 0) {
      probe = larger<std::int64_t>(smaller(larger(probe, low), high - 1), 0);
      const bool is_after = position(probe, offsets_[probe + 1]) > target;
      const unsigned after = __ballot_sync(all_lanes, static_cast<int>(is_after));
      const int before =
          __ffs(static_cast<int>((after >> (lane_index() - member)) | (1U << half))) - 1;
      const std::int64_t last_before = shuffle(probe, lane_index() - member + before - 1);
      const std::int64_t first_after = shuffle(probe, lane_index() - member + before);
      if (low < high) {
        if (before > 0) low = last_before + 1;
        if (before < half) high = first_after;
      }
      probe = low + ((high - low) * member / half) + ((high - low) / (2 * half));
    }

    const std::int64_t begin = offsets_[low];
    if (low == segments) return {low, 0, begin};
    const std::int64_t end = offsets_[low + 1];
    const std::int64_t skipped = target - position(low, begin);
    if (skipped <= 0 || !offsets_.spans(begin, end)) return {low, 0, begin};
    if (end - begin <= length / 4 || skipped >= end - begin) return {low + 1, 0, end};
    return {low, skipped, begin + skipped};
  }

 private:
  __device__ std::int64_t range_length() const {
    const std::int64_t first = offsets_.covered().begin;
    const std::int64_t end = larger(smaller(offsets_[segments_], offsets_.rows), first);
    return job_.ranges.quotient(end - first + (job_.segment_cost * segments_)) + 1;
  }

  __device__ std::int64_t position(std::int64_t segment, std::int64_t row) const {
    const std::int64_t first = offsets_.covered().begin;
    return larger<std::int64_t>(smaller(row, offsets_.rows), first) - first +
           (job_.segment_cost * (segment + 1));
  }

  const tile_job& job_;
  const offset_table& offsets_;
  std::int64_t segments_;
};

/// The lanes before the first in which `holds` is false.
__device__ inline int leading_lanes(bool holds) {
  return __clz(static_cast<int>(__brev(~__ballot_sync(all_lanes, static_cast<int>(holds)))));
}

/// A share of `count` items for each of `members`, rounded up.
__device__ inline int even_share(int count, int members) {
  return __float2int_ru(__fdividef(static_cast<float>(count) - 0.5F, static_cast<float>(members)));
}

/// About `count` of them, from that of `segment` on.
__device__ inline void prefetch_offsets(const offset_table& offsets, std::int64_t segment,
                                        int count) {
  const int ahead = lane_index() * (offsets.wide ? 16 : 32);
  if (ahead <= count + warp_width && segment + ahead <= offsets.segments)
    prefetch_to_l2(static_cast<const std::byte*>(offsets.data) +
                   ((segment + ahead) << (offsets.wide ? 3 : 2)));
}

/// Merges a segment's piece with those of the other ranges. 2^column_bits neighbouring lanes have a
/// `column` each, or -1 for none. Returns true in the warp that ends with the total.
template <class Fold>
__device__ bool meet_pieces(const tile_job& job, std::int64_t range, std::int64_t segment,
                            std::int64_t column, int column_bits, tally<Fold>& total) {
  // Lane 0 finds the segment's first range, and lane 1 its last.
  const int side = lane_index() % 2;
  const std::int64_t found =
      segment_path(job).range_of(segment, job.slices.offsets[segment + side] - side);
  const std::int64_t first = smaller(shuffle(found, 0), range);
  const std::int64_t last = larger(shuffle(found, 1), range);
  const std::int64_t slot_size = job.groups * job.sides[kept_side];
  // Counting from twice its first range leaves a segment a slot for each piece.
  const segmented::meeting_place<tally<Fold>> place{
      static_cast<tally<Fold>*>(job.partials) + (2 * first * slot_size) + column, slot_size,
      job.tickets() + path_warp() - ((range - first) * job.groups), job.groups};
  return segmented::merge_pieces<false>(
      total, tally<Fold>{}, [](const tally<Fold>& a, const tally<Fold>& b) { return a + b; },
      range - first, last - first + 1, place,
      {lane_index() >> column_bits, warp_width >> column_bits}, 1 << column_bits, column >= 0);
}

template <class Fold>
__device__ void write_segment(const tile_job& job, const Fold& fold, const tally<Fold>& total,
                              std::int64_t segment, std::int64_t column, std::int64_t place) {
  if (!total.write(fold, job.results, place)) [[unlikely]]
    defer_result(job, segment, column, place);
}

/// Bad offsets can leave tickets half used, and the last block then clears them. The whole block
/// calls this.
__device__ inline void leave_tickets_zero(const tile_job& job, bool met_bad) {
  constexpr unsigned bad_block = 1U << 16;
  unsigned done = __syncthreads_or(static_cast<int>(met_bad)) != 0 ? bad_block + 1 : 1;
  if (block_warp() > 0) return;
  if (threadIdx.x == 0) done += atomicAdd(&job.zeros->ragged_blocks_done, done);
  done = shuffle(done, 0);
  if (done % bad_block != gridDim.x) return;
  if (threadIdx.x == 0) job.zeros->ragged_blocks_done = 0;
#pragma unroll 1
  for (int i = lane_index(); done > bad_block && i < job.ranges.value * job.groups; i += warp_width)
    job.tickets()[i] = 0;
}

/// What a kernel does with a `Walk`, whose `walk()` returns false if it met bad offsets.
template <class Walk, class Fold>
__device__ void walk_range(const Fold& fold, const tile_job& job) {
  wait_for_prior_grid();
  const std::int64_t range = job.strips.quotient(path_warp());
  const bool is_good = range >= job.ranges.value || Walk(job, fold, range).walk();
  if (job.ranges.value > 1) leave_tickets_zero(job, !is_good);
}

}  // namespace warpwright::detail::reduce::gpu

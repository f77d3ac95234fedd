#pragma once

#include <cstdint>

#include <warpwright/detail/segmented/merge_pieces.cuh>

#include "reduce/cuda/exact_slices.cuh"
#include "reduce/cuda/staged_run.cuh"

// Reduces segments by offsets, in one launch and at one speed whatever their lengths. The rows and
// the segments together form one path, which is cut into ranges of equal length (Merrill and Garland,
// "Merge-based parallel sparse matrix-vector multiplication", 2016). A warp walks one range of one
// strip of columns. Only a long segment is cut between ranges, and its pieces meet in a tree.

namespace warpwright::detail::reduce::gpu {

/// A place on the path: `skipped` rows into `segment`, which is row `row` of the array.
struct path_place {
  std::int64_t segment;
  std::int64_t skipped;
  std::int64_t row;
};

/// Even for bad offsets, the ranges cover every segment and stay inside the array.
class segment_path {
 public:
  __device__ explicit segment_path(const tile_job& job) : job_(job), offsets_(job.slices.offsets) {}

  static constexpr int half = warp_width / 2;

  /// The range in which a segment's row lies.
  __device__ std::int64_t range_of(std::int64_t segment, std::int64_t row) const {
    return smaller(position(segment, row) / range_length(), job_.ranges.value - 1);
  }

  /// Where range `boundary` starts. Each half of the warp makes one search.
  __device__ path_place find(std::int64_t boundary) const {
    const std::int64_t segments = offsets_.segments;
    if (job_.ranges.value == 1) return {boundary * segments, 0, offsets_.covered().end};
    const int member = lane_index() % half;
    // The first probes lie ever further on each side of where even segments would put the place.
    const int reach = ((1 << (3 * abs(member - (half / 2)))) - 1) / 7;
    std::int64_t probe = static_cast<std::int64_t>(static_cast<double>(job_.ranges.reciprocal) * 0x1p-64 *
                                                   static_cast<double>(boundary) *
                                                   static_cast<double>(segments)) +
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
      const int before = __ffs(static_cast<int>((after >> (lane_index() - member)) | (1U << half))) - 1;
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
    const row_range rows = offsets_.covered();
    return job_.ranges.quotient(rows.end - rows.begin + (segment_cost * offsets_.segments)) + 1;
  }

  __device__ std::int64_t position(std::int64_t segment, std::int64_t row) const {
    const std::int64_t first = offsets_.covered().begin;
    return larger<std::int64_t>(smaller(row, offsets_.rows), first) - first +
           (segment_cost * (segment + 1));
  }

  const tile_job& job_;
  const offset_table& offsets_;
};

/// What a lane folds of a batch of segments: its share of one segment, in one column.
struct assignment {
  /// The segment, counted from the batch's first, or -1 for none.
  int segment;
  /// Its rows in the stage.
  int begin;
  int count;
  team lanes;
  int largest_team;
};

/// A warp's walk along its range. Its lanes form groups, one lane for each column of the strip.
template <class Fold>
class range_walk {
 public:
  __device__ range_walk(const tile_job& job, const Fold& fold, std::int64_t range)
      : job_(job),
        fold_(fold),
        offsets_(job.slices.offsets),
        range_(range),
        first_column_((grid_warp() - (range * job.groups)) * job.sides[kept_side]),
        width_(static_cast<int>(smaller<std::int64_t>(job.slices.counts[kept_side] - first_column_,
                                                      job.sides[kept_side]))) {}

  /// The results among which some are undecided.
  __device__ result_block undecided() const {
    return {first_undecided_, end_undecided_ - first_undecided_, first_column_, width_};
  }

  /// Returns false if it met bad offsets. Every branch depends on votes and shuffles alone, so that
  /// the compiler can see that the warp stays together, and keeps its values in uniform registers.
  __device__ bool walk() {
    // Each half of the warp finds one end of the range.
    const path_place found = segment_path(job_).find(range_ + (lane_index() / segment_path::half));
    const path_place from = shuffle(found, 0);
    const path_place to = shuffle(found, segment_path::half);
    segment_ = from.segment;
    folded_ = from.skipped;
    is_cut_ = folded_ > 0;
    int last_batch = most_tile_segments;
#pragma unroll 1
    while (true) {
      const std::int64_t left = to.segment - segment_;
      if (left <= 0 && (left < 0 || to.skipped == 0)) return true;
      const auto whole = static_cast<int>(smaller<std::int64_t>(left, most_tile_segments));
      prefetch_offsets(2 * last_batch);
      std::int64_t row = offsets_[segment_];
      const std::int64_t end = offsets_[segment_ + 1 + (lane_index() < whole ? lane_index() : 0)];
      const std::int64_t first_end = shuffle(end, 0);
      if (__any_sync(all_lanes, static_cast<int>(!offsets_.check(segment_, row, first_end))) != 0)
        return false;
      row = shuffle(row, 0);

      // The tile ends with the last segment that it can hold whole, if that is one of these 32.
      const bool fits = lane_index() < whole && end >= first_end && end <= smaller(row + depth(), offsets_.rows);
      const int fitting = is_cut_ || folded_ > 0 ? 0 : leading_lanes(fits);
      std::int64_t rows = shuffle(end, fitting - 1) - row;
      if (fitting == warp_width) rows = larger(rows, smaller(larger(to.row, row), offsets_.rows) - row);
      if (fitting == 0) {
        is_cut_ |= left == 0;
        rows = (left == 0 ? to.skipped : first_end - row) - folded_;
        row += folded_;
      }
      const window staged{row, static_cast<int>(smaller<std::int64_t>(rows, depth())),
                          fitting == 0 ? 0 : whole, rows <= depth()};
      staged_tile places{};
      if (staged.rows > 0)
        places = stage_tile(job_, block_warp() * job_.stage_bytes, {{first_column_, row}, {width_, staged.rows}});
      last_batch = reduce_window(staged, places);
      segment_ += last_batch;
    }
  }

 private:
  /// Empty segments take no room in a tile, but their offsets must be prefetched.
  static constexpr int most_tile_segments = 512;
  /// A lane folds a segment alone, whatever the others have, if it is no longer than this.
  static constexpr int lane_rows = 48;

  /// The rows in the stage.
  struct window {
    std::int64_t first;
    int rows;
    /// The most whole segments that it holds. If 0, all its rows belong to one segment, which is
    /// longer than a tile or is cut between ranges. `ends` then tells whether they are its last.
    int segments;
    bool ends;
  };

  /// The lanes before the first in which `holds` is false.
  __device__ static int leading_lanes(bool holds) {
    return __clz(static_cast<int>(__brev(~__ballot_sync(all_lanes, static_cast<int>(holds)))));
  }

  /// Takes batches of segments while the window holds them, and returns how many it finished. Bad
  /// offsets do not fit in a window, and so are left for `walk` to find.
  __device__ int reduce_window(const window& staged, const staged_tile& places) {
    const std::int64_t first_place = (segment_ * job_.slices.counts[kept_side]) + first_column_ + column();
    bool undecided = false;
    int done = 0;
#pragma unroll 1
    do {
      int batch = 1;
      assignment share{0, 0, staged.rows, {group(), groups()}, groups()};
      if (staged.segments > 0) {
        // Each group looks at one of the next segments.
        const int own = done + group();
        const row_range rows = offsets_.bounds(segment_ + smaller(own, staged.segments - 1));
        const auto begin = static_cast<std::uint64_t>(rows.begin) - staged.first;
        const auto end = static_cast<std::uint64_t>(rows.end) - staged.first;
        batch = leading_lanes(own < staged.segments && begin <= end &&
                              end <= static_cast<unsigned>(staged.rows)) >>
                column_bits();
        // A few segments at the end are better staged again with those after them.
        if (batch == 0 || (done >= warp_width && 2 * batch < groups())) break;
        share = assign(batch, static_cast<int>(begin), static_cast<int>(end));
      }
      int even_share = share.count;
      if (share.largest_team > 1) {
        even_share = __float2int_ru(
            __fdividef(static_cast<float>(share.count) - 0.5F, static_cast<float>(share.lanes.size)));
      }
      tally<Fold> total = tally<Fold>::of(
          fold_, staged_run(job_, places, column(), share.begin, column() < width_ ? share.count : 0,
                            folded_, share.lanes, even_share));
      if (staged.segments == 0) {
        if (folded_ > 0) total = total + carried_;
        carried_ = staged.ends ? tally<Fold>{} : total;
        folded_ = staged.ends ? 0 : folded_ + staged.rows;
        if (!staged.ends) break;
      }

      total = team_total(total, share.lanes, share.largest_team, column_bits());
      bool has_total = share.segment >= 0 && share.lanes.member == 0 && column() < width_;
      if (is_cut_) [[unlikely]] {
        has_total &= meet(total);
        is_cut_ = false;
      }
      if (has_total) {
        undecided |= !total.write(fold_, job_.results,
                                  first_place + ((done + share.segment) * job_.slices.counts[kept_side]));
      }
      __syncwarp();  // The lanes join up again.
      done += batch;
    } while (done < staged.segments);

    if (Fold::estimates && __any_sync(all_lanes, static_cast<int>(undecided)) != 0) [[unlikely]] {
      if (end_undecided_ == 0) first_undecided_ = segment_;
      end_undecided_ = segment_ + done;
    }
    return done;
  }

  __device__ int groups() const { return 1 << job_.team_bits; }
  __device__ int column_bits() const { return log2_up(warp_width) - job_.team_bits; }
  __device__ int group() const { return lane_index() >> column_bits(); }
  __device__ int column() const { return lane_index() & ((1 << column_bits()) - 1); }
  __device__ int depth() const { return job_.sides[reduced_side]; }

  /// About `count` of them, from the next segment's on.
  __device__ void prefetch_offsets(int count) const {
    const int ahead = lane_index() * (offsets_.wide ? 16 : 32);
    if (ahead <= count + warp_width && segment_ + ahead <= offsets_.segments)
      prefetch_to_l2(static_cast<const std::byte*>(offsets_.data) + ((segment_ + ahead) << (offsets_.wide ? 3 : 2)));
  }

  /// Shares the groups among the `batch` segments, or among fewer if their lengths differ much. The
  /// segment that this lane looked at has the rows from `begin` to `end`.
  __device__ assignment assign(int& batch, int begin, int end) const {
    const bool is_taken = group() < batch;
    const int count = end - begin;
    if (2 * batch > groups() &&
        (__all_sync(all_lanes, static_cast<int>(!is_taken || count <= lane_rows)) != 0 || groups() <= 2))
      return {is_taken ? group() : -1, begin, is_taken ? count : 0, {0, 1}, 1};

    // Each segment has one group, and the other groups are shared out by length.
    batch = smaller(batch, groups() / 2);
    const int first = shuffle(begin, 0);
    const int rows = shuffle(end, (batch - 1) << column_bits()) - first;
    const float spare = __fdividef(static_cast<float>(groups() - batch), static_cast<float>(larger(rows, 1)));
    const int first_group = group() + __float2int_rn(static_cast<float>(begin - first) * spare);
    const unsigned heads = __reduce_or_sync(all_lanes, group() < batch ? 1U << first_group : 0);
    const unsigned up_to_own = (2U << group()) - 1;
    const int segment = __popc(heads & up_to_own) - 1;
    const int head = 31 - __clz(static_cast<int>(heads & up_to_own));
    const int size = smaller(__clz(__brev(heads & ~up_to_own)), groups()) - head;
    return {segment,
            shuffle(begin, segment << column_bits()),
            shuffle(count, segment << column_bits()),
            {group() - head, size},
            __reduce_max_sync(all_lanes, size)};
  }

  /// Merges a segment's piece with those of the other ranges. Returns true in the warp that ends with
  /// the total.
  __device__ bool meet(tally<Fold>& total) const {
    const segment_path path(job_);
    // Lane 0 finds the segment's first range, and lane 1 its last.
    const int side = lane_index() % 2;
    const std::int64_t found = path.range_of(segment_, offsets_[segment_ + side] - side);
    const std::int64_t first = smaller(shuffle(found, 0), range_);
    const std::int64_t last = larger(shuffle(found, 1), range_);
    const std::int64_t slot_size = job_.groups * job_.sides[kept_side];
    // Counting from twice its first range leaves a segment a slot for each piece.
    const segmented::meeting_place<tally<Fold>> place{
        static_cast<tally<Fold>*>(job_.partials) + (2 * first * slot_size) + first_column_ + column(),
        slot_size, job_.tickets() + grid_warp() - ((range_ - first) * job_.groups), job_.groups};
    return segmented::merge_pieces<false>(
        total, tally<Fold>{}, [](const tally<Fold>& a, const tally<Fold>& b) { return a + b; },
        range_ - first, last - first + 1, place, {group(), groups()}, 1 << column_bits(),
        column() < width_);
  }

  const tile_job& job_;
  const Fold& fold_;
  const offset_table& offsets_;
  std::int64_t range_;
  std::int64_t first_column_;
  int width_;
  std::int64_t segment_ = 0;
  /// Of a segment that takes several turns: its rows so far, this lane's total of them, and whether
  /// other ranges have rows of it too.
  std::int64_t folded_ = 0;
  tally<Fold> carried_;
  bool is_cut_ = false;
  std::int64_t first_undecided_ = 0;
  std::int64_t end_undecided_ = 0;
};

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

template <class Fold>
__global__ void __launch_bounds__(block_threads, Fold::resident_blocks)
    ragged_kernel(const __grid_constant__ Fold fold, const __grid_constant__ tile_job job) {
  wait_for_prior_grid();
  const std::int64_t range = job.strips.quotient(grid_warp());
  range_walk<Fold> walk(job, fold, range);
  const bool is_good = range >= job.ranges.value || walk.walk();
  if (job.ranges.value > 1) leave_tickets_zero(job, !is_good);
  if constexpr (Fold::estimates) {
    if (walk.undecided().segments > 0) [[unlikely]]
      finish_exactly(job, block_warp() * job.stage_bytes, walk.undecided());
  }
}

}  // namespace warpwright::detail::reduce::gpu

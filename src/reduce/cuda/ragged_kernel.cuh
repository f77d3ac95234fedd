#pragma once

#include <cstdint>

#include "reduce/cuda/segment_path.cuh"

// Reduces segments by offsets, with any columns, strides and filters.

namespace warpwright::detail::reduce::gpu {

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
        first_column_((path_warp() - (range * job.groups)) * job.sides[kept_side]),
        width_(static_cast<int>(smaller<std::int64_t>(job.slices.counts[kept_side] - first_column_,
                                                      job.sides[kept_side]))) {}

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
      prefetch_offsets(offsets_, segment_, 2 * last_batch);
      std::int64_t row = offsets_[segment_];
      const std::int64_t end = offsets_[segment_ + 1 + (lane_index() < whole ? lane_index() : 0)];
      const std::int64_t first_end = shuffle(end, 0);
      if (__any_sync(all_lanes, static_cast<int>(!offsets_.check(segment_, row, first_end))) != 0)
        return false;
      row = shuffle(row, 0);

      // The tile ends with the last segment that it can hold whole, if that is one of these 32.
      const bool fits =
          lane_index() < whole && end >= first_end && end <= smaller(row + depth(), offsets_.rows);
      const int fitting = is_cut_ || folded_ > 0 ? 0 : leading_lanes(fits);
      std::int64_t rows = shuffle(end, fitting - 1) - row;
      if (fitting == warp_width)
        rows = larger(rows, smaller(larger(to.row, row), offsets_.rows) - row);
      if (fitting == 0) {
        is_cut_ |= left == 0;
        rows = (left == 0 ? to.skipped : first_end - row) - folded_;
        row += folded_;
      }
      const window staged{row, static_cast<int>(smaller<std::int64_t>(rows, depth())),
                          fitting == 0 ? 0 : whole, rows <= depth()};
      staged_tile places{};
      if (staged.rows > 0)
        places = stage_tile(job_, block_warp() * job_.stage_bytes,
                            {{first_column_, row}, {width_, staged.rows}});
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

  /// Takes batches of segments while the window holds them, and returns how many it finished. Bad
  /// offsets do not fit in a window, and so are left for `walk` to find.
  __device__ int reduce_window(const window& staged, const staged_tile& places) {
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
      const int each =
          share.largest_team > 1 ? even_share(share.count, share.lanes.size) : share.count;
      tally<Fold> total =
          tally<Fold>::of(fold_, staged_run<false>(job_, places, column(), share.begin,
                                                   column() < width_ ? share.count : 0, folded_,
                                                   share.lanes, each));
      if (staged.segments == 0) {
        if (folded_ > 0) total = total + carried_;
        carried_ = staged.ends ? tally<Fold>{} : total;
        folded_ = staged.ends ? 0 : folded_ + staged.rows;
        if (!staged.ends) break;
      }

      total = team_total(total, share.lanes, share.largest_team, column_bits());
      bool has_total = share.segment >= 0 && share.lanes.member == 0 && column() < width_;
      if (is_cut_) [[unlikely]] {
        has_total &=
            meet_pieces(job_, range_, segment_, column() < width_ ? first_column_ + column() : -1,
                        column_bits(), total);
        is_cut_ = false;
      }
      if (has_total) {
        const std::int64_t segment = segment_ + (done + share.segment);
        const std::int64_t slice = first_column_ + column();
        write_segment(job_, fold_, total, segment, slice,
                      (segment * job_.slices.counts[kept_side]) + slice);
      }
      __syncwarp();  // The lanes join up again.
      done += batch;
    } while (done < staged.segments);
    return done;
  }

  __device__ int groups() const { return 1 << job_.team_bits; }
  __device__ int column_bits() const { return log2_up(warp_width) - job_.team_bits; }
  __device__ int group() const { return lane_index() >> column_bits(); }
  __device__ int column() const { return lane_index() & ((1 << column_bits()) - 1); }
  __device__ int depth() const { return job_.sides[reduced_side]; }

  /// Shares the groups among the `batch` segments, or among fewer if their lengths differ much. The
  /// segment that this lane looked at has the rows from `begin` to `end`.
  __device__ assignment assign(int& batch, int begin, int end) const {
    const bool is_taken = group() < batch;
    const int count = end - begin;
    if (2 * batch > groups() &&
        (__all_sync(all_lanes, static_cast<int>(!is_taken || count <= lane_rows)) != 0 ||
         groups() <= 2))
      return {is_taken ? group() : -1, begin, is_taken ? count : 0, {0, 1}, 1};

    // Each segment has one group, and the other groups are shared out by length.
    batch = smaller(batch, groups() / 2);
    const int first = shuffle(begin, 0);
    const int rows = shuffle(end, (batch - 1) << column_bits()) - first;
    const float spare =
        __fdividef(static_cast<float>(groups() - batch), static_cast<float>(larger(rows, 1)));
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
};

/// With more, the walk's state would spill.
inline constexpr int ragged_blocks = 3;

template <class Fold>
__global__ void __launch_bounds__(block_threads, ragged_blocks)
    ragged_kernel(const __grid_constant__ Fold fold, const __grid_constant__ tile_job job) {
  walk_range<range_walk<Fold>>(fold, job);
}

}  // namespace warpwright::detail::reduce::gpu

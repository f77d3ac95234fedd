#pragma once

#include <cstdint>

#include "reduce/cuda/segment_path.cuh"

// Reduces segments of one column whose items lie side by side. Their speed is set by the
// instructions spent on each segment, so this kernel knows nothing of strides, columns or filters.

namespace warpwright::detail::reduce::gpu {

/// A warp's walk along a range of one column. If the fold names a `gathered` type, each item has a
/// factor of that type, which `take` picks.
template <class Fold>
class line_walk {
 public:
  __device__ line_walk(const tile_job& job, const Fold& fold, std::int64_t /*range*/)
      : job_(job), fold_(fold), offsets_(job.slices.offsets) {}

  /// Returns false if it met bad offsets.
  __device__ bool walk() {
    const path_place found =
        segment_path(job_).find(path_warp() + (lane_index() / segment_path::half));
    const path_place to = shuffle(found, segment_path::half);
    std::int64_t skipped = shuffle(found.skipped, 0);
    segment_ = shuffle(found.segment, 0);
    load_ends(0);
    row_ = shuffle(offsets_[segment_], 0);
    int done = most_tile_segments;
#pragma unroll 1
    for (; segment_ < to.segment + (to.skipped > 0 ? 1 : 0); segment_ += done) {
      const std::int64_t first_end = shuffle(own_end(), 0);
      if (__any_sync(all_lanes, static_cast<int>(!offsets_.check(segment_, row_, first_end))) != 0)
        return false;
      if (const bool ends_early = segment_ == to.segment;
          ends_early || skipped > 0 || first_end - row_ > depth()) {
        load_ends(1);
        reduce_long(row_ + skipped, ends_early ? row_ + to.skipped : first_end,
                    ends_early || skipped > 0);
        skipped = 0;
        row_ = first_end;
        done = 1;
      } else {
        prefetch_offsets(offsets_, segment_, (2 * done) + warp_width);
        done = reduce_tile(
            static_cast<int>(smaller<std::int64_t>(to.segment - segment_, most_tile_segments)),
            to.row);
      }
    }
    return true;
  }

 private:
  static constexpr bool has_factors = requires { typename Fold::gathered; };
  static constexpr int most_tile_segments = 1024;
  /// A longer segment is shared by a team, if the warp has lanes to spare.
  static constexpr int lane_rows = 32;
  /// So few rows are read sooner one by one than in vectors.
  static constexpr int tiny_rows = 8;

  __device__ int depth() const { return job_.sides[reduced_side]; }

  /// Starts to load the ends of 32 segments, from `done` after the present one.
  __device__ void load_ends(int done) {
    const auto last = static_cast<int>(
        smaller<std::int64_t>(offsets_.segments - segment_, 2 * most_tile_segments));
    const int words = offsets_.wide ? 2 : 1;
    const int* end = static_cast<const int*>(offsets_.data) + (segment_ * words) +
                     (smaller(done + 1 + lane_index(), last) * words);
    end_words_[0] = __ldg(end);
    if (offsets_.wide) end_words_[1] = __ldg(end + 1);
  }

  /// Widening the words any earlier would wait for them.
  __device__ std::int64_t own_end() const {
    const int high = offsets_.wide ? end_words_[1] : end_words_[0] >> 31;
    return (std::int64_t{high} << 32) | static_cast<unsigned>(end_words_[0]);
  }

  /// This lane's end, counted from `row_`. One that is in no tile counts as just past the last row.
  __device__ int end_in_tile() const {
    return static_cast<int>(
        smaller<std::uint64_t>(static_cast<std::uint64_t>(own_end()) - row_, depth() + 1));
  }

  __device__ staged_tile stage_rows(std::int64_t first, int rows) const {
    const stage_plan& plan = job_.stages[items_role];
    const int stage = block_warp() * job_.stage_bytes;
    const std::byte* from = plan.data + (first * plan.item_bytes);
    const int early = place_in_vector(from);
    __syncwarp();  // The last tile has been read.
    // Away from the array's ends, the vectors at the tile's ends are copied whole.
    const bool is_inside = first >= vector_bytes && first + rows + vector_bytes <= offsets_.rows;
    const int before = is_inside ? early : 0;
    const int bytes = (rows * plan.item_bytes) + before;
    copy_span(stage + early - before, from - before,
              is_inside ? (bytes + vector_bytes - 1) & -vector_bytes : bytes,
              l2_policy(job_.is_fleeting));
    staged_tile staged{{stage + early, stage + early, 0}};
    if constexpr (has_factors) {
      staged.at[factors_role] += job_.stage_bytes / 2;
      gather_factors<typename Fold::gathered>(staged.at[factors_role], first, rows);
    }
    finish_staging();
    return staged;
  }

  template <class Item>
  __device__ void gather_factors(int to, std::int64_t first, int rows) const {
    constexpr int batch = 6;  // Loads in flight.
    const slicing& slices = job_.slices;
    const index_table& take = slices.take;
    const auto* factors = reinterpret_cast<const Item*>(slices.data[factors_role]);
    const auto gather = [&](const auto* indices) {
      const std::int64_t ahead =
          first + rows + (lane_index() * static_cast<int>(line_bytes / sizeof(*indices)));
      if (ahead < smaller<std::int64_t>(first + rows + depth(), offsets_.rows))
        prefetch_to_l2(indices + ahead);
      bool are_allowed = true;
#pragma unroll 1
      for (int done = 0; done < rows; done += batch * warp_width) {
        const int row = done + lane_index();
        std::remove_cvref_t<decltype(*indices)> picked[batch];
#pragma unroll
        for (int i = 0; i < batch; ++i)
          picked[i] =
              i * warp_width < rows - row ? __ldcs(indices + first + row + (i * warp_width)) : 0;
#pragma unroll
        for (int i = 0; i < batch; ++i) {
          are_allowed &= take.allows(picked[i]);
          copy_async_if<sizeof(Item)>(
              i * warp_width < rows - row && take.allows(picked[i]),
              shared_address(dynamic_shared()) + to + ((row + (i * warp_width)) * sizeof(Item)),
              factors + (picked[i] * slices.take_stride));
        }
      }
      return are_allowed;
    };
    const bool are_allowed = take.wide ? gather(static_cast<const std::int64_t*>(take.data))
                                       : gather(static_cast<const std::int32_t*>(take.data));
    if (__all_sync(all_lanes, static_cast<int>(are_allowed)) != 0) [[likely]]
      return;
#pragma unroll 1
    for (int done = 0; done < rows; done += warp_width) {
      const std::int64_t row = first + smaller(done + lane_index(), rows - 1);
      take.checked(row, take[row]);
      __syncwarp();  // The lanes join up again.
    }
  }

  /// Some or all of the present segment's rows.
  __device__ void reduce_long(std::int64_t first, std::int64_t end, bool is_cut) const {
    const team lanes{lane_index(), warp_width};
    const stage_plan& plan = job_.stages[items_role];
    tally<Fold> total;
#pragma unroll 1
    for (std::int64_t row = first; row < end;) {
      // Every tile but the first starts on a cache line.
      const auto early = static_cast<int>(
          reinterpret_cast<std::uintptr_t>(plan.data + (row * plan.item_bytes)) % line_bytes);
      const auto rows = static_cast<int>(smaller<std::int64_t>(
          end - row, depth() - (smaller(early, depth() / 2) >> (__ffs(plan.item_bytes) - 1))));
      total = total + tally<Fold>::of(
                          fold_, staged_run<true>(job_, stage_rows(row, rows), 0, 0, rows,
                                                  row - row_, lanes, divide_up(rows, warp_width)));
      row += rows;
    }
    total = team_total(total, lanes, warp_width);
    const bool has_total = !is_cut || meet_pieces(job_, path_warp(), segment_, 0, 0, total);
    if (has_total && lane_index() == 0) write_segment(job_, fold_, total, segment_, 0, segment_);
    __syncwarp();  // The lanes join up again.
  }

  /// Stages the next rows, and reduces up to `most` segments that lie whole in them: one at least.
  /// Returns their number. Bad offsets do not fit in a tile, and so are left for `walk` to find.
  __device__ int reduce_tile(int most, std::int64_t last_row) {
    const auto room = static_cast<int>(smaller<std::int64_t>(offsets_.rows - row_, depth()));
    int end = end_in_tile();
    const int least = shuffle(end, 0);
    const int fitting = leading_lanes(lane_index() < most && end >= least && end <= room);
    int rows = shuffle(end, fitting - 1);
    if (fitting == warp_width)
      rows = larger(rows,
                    static_cast<int>(smaller<std::int64_t>(larger(last_row, row_) - row_, room)));
    const staged_tile staged = stage_rows(row_, rows);

    int done = 0;
    int used = 0;
    if (!has_factors && least <= tiny_rows) reduce_tiny(staged, most, rows, done, used, end);
#pragma unroll 1
    while (true) {
      const int before = shuffle_up(end, 1);
      const int begin = lane_index() > 0 ? before : used;
      const int batch = leading_lanes(done + lane_index() < most && begin <= end && end <= rows);
      // A few segments at the end are better staged again with those after them.
      if (done > 0 && 2 * batch < warp_width) break;
      load_ends(done + batch);
      used = shuffle(end, batch - 1);
      reduce_batch(staged, segment_ + done, batch, begin, end - begin);
      done += batch;
      if (batch < warp_width) break;
      end = end_in_tile();
    }
    row_ += used;
    return done;
  }

  /// Takes whole batches of tiny segments for as long as there are any, in a loop with little else.
  /// It keeps the counts of `reduce_tile` up to date.
  __device__ void reduce_tiny(const staged_tile& staged, int most, int rows, int& done, int& used,
                              int& end) {
    const int words = offsets_.wide ? 2 : 1;
    const int* next = static_cast<const int*>(offsets_.data) +
                      ((segment_ + warp_width + 1 + lane_index()) * words);
#pragma unroll 1
    for (std::int64_t place = segment_ + lane_index(); done + (2 * warp_width) <= most;
         done += warp_width, place += warp_width, next += warp_width * words) {
      const int before = shuffle_up(end, 1);
      const int begin = lane_index() > 0 ? before : used;
      const bool is_tiny = static_cast<unsigned>(end - begin) <= tiny_rows && end <= rows;
      if (__all_sync(all_lanes, static_cast<int>(is_tiny)) == 0) return;
      end_words_[0] = __ldg(next);
      if (offsets_.wide) end_words_[1] = __ldg(next + 1);
      used = shuffle(end, warp_width - 1);
      staged_run<true> run(job_, staged, 0, begin, end - begin, 0, {0, 1}, 0);
      run.shun_vectors();
      write_segment(job_, fold_, tally<Fold>::of(fold_, run), place, 0, place);
      __syncwarp();  // The lanes join up again.
      end = end_in_tile();
    }
  }

  /// Each of the first `batch` lanes has a segment. They first fold the short ones alone, and then
  /// form a team for each long one.
  __device__ void reduce_batch(const staged_tile& staged, std::int64_t first, int batch, int begin,
                               int count) const {
    const int lane = lane_index();
    unsigned longs = __ballot_sync(all_lanes, static_cast<int>(lane < batch && count > lane_rows));
    if (2 * __popc(longs) > warp_width) longs = 0;
    if (__popc(longs) < batch) {
      const bool is_own = lane < batch && ((longs >> lane) & 1) == 0;
      staged_run<true> run(job_, staged, 0, is_own ? begin : 0, is_own ? count : 0, 0, {0, 1}, 0);
      if (2 * __popc(__ballot_sync(all_lanes, static_cast<int>(run.count() >= job_.grain))) < batch)
        run.shun_vectors();
      const auto total = tally<Fold>::of(fold_, run);
      if (is_own) write_segment(job_, fold_, total, first + lane, 0, first + lane);
      __syncwarp();  // The lanes join up again.
    }
    if (longs == 0) return;

    const int size = even_share(warp_width + 1, __popc(longs)) - 1;
    const int own_team = even_share(lane + 1, size) - 1;
    const team lanes{lane - (own_team * size), size};
    const bool has_segment = own_team < __popc(longs);
    const int owner =
        (longs & (longs + 1)) == 0 ? own_team : static_cast<int>(__fns(longs, 0, own_team + 1));
    begin = shuffle(begin, owner);
    count = shuffle(count, owner);
    const staged_run<true> run(job_, staged, 0, has_segment ? begin : 0, has_segment ? count : 0, 0,
                               lanes, even_share(count, size));
    const auto total = team_total(tally<Fold>::of(fold_, run), lanes, size);
    if (has_segment && lanes.member == 0)
      write_segment(job_, fold_, total, first + owner, 0, first + owner);
    __syncwarp();  // The lanes join up again.
  }

  const tile_job& job_;
  const Fold& fold_;
  const offset_table& offsets_;
  std::int64_t segment_ = 0;
  /// Where the present segment begins, and where the one that is a lane's number after it ends.
  std::int64_t row_ = 0;
  int end_words_[2] = {};
};

template <class Fold>
__global__ void __launch_bounds__(block_threads, Fold::resident_blocks)
    line_kernel(const __grid_constant__ Fold fold, const __grid_constant__ tile_job job) {
  walk_range<line_walk<Fold>>(fold, job);
}

}  // namespace warpwright::detail::reduce::gpu

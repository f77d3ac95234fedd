// Shares a reduction's results among threads. A batch that is too much for one task is cut by rows.

#include <algorithm>
#include <deque>
#include <mutex>
#include <vector>

#include <warpwright/detail/core/host_fold.hpp>
#include <warpwright/detail/core/trace.hpp>

#include "core/cpu/float_environment.hpp"
#include "reduce/cpu/exact.hpp"
#include "reduce/cpu/results.hpp"

namespace warpwright::detail::reduce::cpu {
namespace {

using std::int64_t;

constexpr int64_t least_task_work = 32768;
/// Enough that a late thread delays little.
constexpr int64_t tasks_per_thread = 8;

const context& one_thread() {
  static const auto* const shared = new context(context::cpu({.threads = 1}));
  return *shared;
}

struct result_range {
  int64_t first;
  int64_t end;
};

/// A first batch of long slices is small, so that little is wasted if it must be folded again.
int64_t first_batch_lanes(const slice_set& slices) {
  constexpr int64_t trial_items = 16384;
  constexpr int64_t least_lanes = 8;
  if (slices.chosen != route::slices) return batch_lanes;
  const int64_t length = slices.items.count / (slices.offsets ? slices.offsets.segments : 1);
  return std::clamp<int64_t>(trial_items / (length + 1), least_lanes, batch_lanes);
}

void reduce_range(const reduction_job& job, result_range range) {
  result_writer writer(job);
  lane_states states;
  int64_t lanes = first_batch_lanes(job.slices);
  for (int64_t first = range.first; first < range.end; first += std::exchange(lanes, batch_lanes)) {
    const batch results(job.slices, job.wanted, first,
                        static_cast<int>(smaller(range.end - first, lanes)));
    do {
      fold_batch(job.slices, job.wanted, writer.kernels(), results, {0, layout::max_size}, states);
    } while (!writer.write(one_thread(), results, states));
  }
}

/// A batch whose rows are shared among tasks.
class split_batch {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the first part sets the totals.
  split_batch(const reduction_job& job, result_range range, int64_t parts)
      : job_(job),
        writer_(job),
        results_(job.slices, job.wanted, range.first, static_cast<int>(range.end - range.first)),
        part_rows_(divide_up(results_.longest, parts)) {}

  int64_t parts() const { return divide_up(results_.longest, part_rows_); }

  void fold(int64_t part) {
    lane_states states;
    fold_batch(job_.slices, job_.wanted, writer_.kernels(), results_,
               {part * part_rows_, (part + 1) * part_rows_}, states);
    const std::scoped_lock lock(mutex_);
    for (int lane = 0; job_.slices.selects && lane < results_.lanes; ++lane)
      totals_.kept[lane] = states.kept[lane] + (has_totals_ ? totals_.kept[lane] : 0);
    if (!has_totals_) totals_.digits.clear();
    totals_.digits.add(states.digits);
    if (std::exchange(has_totals_, true))
      return writer_.kernels().merge(totals_, states, 0, results_.lanes);
    for (std::size_t word = 0; word < std::size(states.words); ++word)
      std::copy_n(states.words[word], results_.lanes, totals_.words[word]);
  }

  /// If it returns false, the parts must be folded again.
  bool write(const context& ctx) {
    has_totals_ = false;
    return writer_.write(ctx, results_, totals_);
  }

 private:
  const reduction_job& job_;
  result_writer writer_;
  batch results_;
  int64_t part_rows_;
  std::mutex mutex_;
  bool has_totals_ = false;
  lane_states totals_;
};

/// Measures work in bands of results whose slices have one length: a segment's, or else all.
class work_meter {
 public:
  explicit work_meter(const slice_set& slices)
      : slices_(slices),
        bands_(slices.offsets ? slices.offsets.segments : 1),
        band_size_(slices.offsets ? slices.columns : slices.results()) {}

  int64_t total() const { return before(bands_); }

  struct unit {
    result_range results;
    int64_t rows;
  };

  /// The results that go together at a point in the work.
  unit at(int64_t work) const {
    const int64_t band = first_where(bands_, [&](int64_t each) { return before(each + 1) > work; });
    const int64_t rows = rows_before(band + 1) - rows_before(band);
    const int64_t width = slices_.chosen == route::slices ? 1 : batch_lanes;
    const int64_t first = (work - before(band)) / (rows + result_work) / width * width;
    return {{(band * band_size_) + first, (band * band_size_) + smaller(first + width, band_size_)},
            rows};
  }

 private:
  int64_t rows_before(int64_t band) const {
    return slices_.offsets ? slices_.offsets[band] - slices_.offsets[0]
                           : band * slices_.items.count;
  }
  int64_t before(int64_t band) const {
    return (rows_before(band) + (band * result_work)) * band_size_;
  }

  const slice_set& slices_;
  int64_t bands_;
  int64_t band_size_;
};

void reduce_on_threads(const context& ctx, const reduction_job& job) {
  const work_meter work(job.slices);
  const int threads = threads_for(ctx, work.total() / least_task_work);
  if (threads == 1) return reduce_range(job, {0, job.slices.results()});

  // A unit with more than a share of the work must lie across one of the cuts.
  const int64_t share =
      larger(divide_up(work.total(), threads * tasks_per_thread), least_task_work / 2);
  std::vector<result_range> ranges;
  std::deque<split_batch> splits;
  int64_t next = 0;
  for (int64_t cut = 0; cut < work.total(); cut += share) {
    const auto [results, rows] = work.at(cut);
    if (results.first < next) continue;
    if (results.first > next) ranges.push_back({next, results.first});
    next = results.first;
    if (const int64_t parts = rows * (results.end - results.first) / share; parts > 1) {
      splits.emplace_back(job, results, parts);
      next = results.end;
    }
  }
  if (next < job.slices.results()) ranges.push_back({next, job.slices.results()});

  std::vector<split_batch*> open;
  open.reserve(splits.size());
  for (split_batch& each : splits) open.push_back(&each);
  // The caller's scratch has no room for the partial results of an exact sum.
  const context helpers = context::cpu({.threads = threads});
  while (!open.empty() || !ranges.empty()) {
    std::vector<std::pair<split_batch*, int64_t>> parts;
    for (split_batch* each : open) {
      for (int64_t part = 0; part < each->parts(); ++part) parts.emplace_back(each, part);
    }
    parallel_for(ctx, static_cast<int>(parts.size() + ranges.size()), [&](std::size_t task) {
      if (task < parts.size()) return parts[task].first->fold(parts[task].second);
      reduce_range(job, ranges[task - parts.size()]);
    });
    ranges.clear();
    std::erase_if(open, [&](split_batch* each) { return each->write(helpers); });
  }
}

/// Sums every slice in a superaccumulator. A task takes whole slices, unless they are huge.
void sum_all_exactly(const context& ctx, std::string_view title, const slice_set& slices,
                     const result_array& results) {
  const work_meter work(slices);
  const int64_t tasks = tasks_for(work.total() + (slices.results() * results.width));
  const int64_t share = divide_up(work.total(), tasks);
  const int threads = threads_for(ctx, tasks);
  const int64_t huge = larger(work.total() / (int64_t{4} * threads), 4 * min_task_items);
  const auto sum = [&](const context& on, int64_t result) {
    sum_exactly(on, title, slices.all, slices.part_of(result),
                results.request(slices.places.locate(result).offset, 0));
  };
  const auto result_at = [&](int64_t done) {
    return done < work.total() ? work.at(done).results.first : slices.results();
  };
  std::vector<std::vector<int64_t>> left(tasks);
  parallel_for(ctx, static_cast<int>(tasks), [&](int task) {
    const int64_t end = result_at((task + 1) * share);
    for (int64_t result = result_at(task * share); result < end; ++result)
      slices.part_of(result).length > huge ? left[task].push_back(result)
                                           : sum(one_thread(), result);
  });
  // The caller's scratch has no room for the partial results of an exact sum.
  for (const std::vector<int64_t>& each : left) {
    for (const int64_t result : each) sum(context::cpu({.threads = threads}), result);
  }
}

}  // namespace

void reduce_slices(const context& ctx, std::string_view title, const slicing& slices,
                   const result_array& results) {
  if (scratch_lease(ctx, title, {}).measuring()) return;
  const default_float_environment environment;
  slice_set set(slices);
  const bool has_factors = slices.has(factors_role);
  if (results.holds_states || (has_factors && !is_float(slices.type) && is_float(results.type))) {
    trace_route(ctx, title, {"exact"});
    set.chosen = route::slices;
    return sum_all_exactly(ctx, title, set, results);
  }
  trace_route(ctx, title, {set.route_name(), step_if(set.selects, "selected")});
  reduction wanted{results.operation, slices.type, results.type, results.ddof, has_factors};
  if (slices.has(mask_role)) wanted.filter = tests::mask;
  if (slices.skip_nan) wanted.filter = slices.has(mask_role) ? tests::any : tests::nans;
  auto* output = static_cast<std::byte*>(results.data);
  if (wanted.operation != op::sum_and_squares)
    return reduce_on_threads(ctx, {set, wanted, {output, 1, results.fill}});
  for (const op each : {op::sum, op::sum_of_squares}) {
    wanted.operation = each;
    reduce_on_threads(ctx, {set, wanted, {output, 2, results.fill}});
    output += results.pair_stride * results.item_bytes;
  }
}

}  // namespace warpwright::detail::reduce::cpu

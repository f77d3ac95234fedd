#include "softmax/cpu/panel.hpp"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include <warpwright/detail/core/host_fold.hpp>

namespace warpwright::detail::softmax {
namespace {

using std::int64_t;

/// A longer slice fills the lanes by itself, unless its neighbours lie closer than its items.
constexpr int64_t longest_in_a_lane = 48;
/// An item takes about as long as this many do in a sum, and a slice as long as this many items.
constexpr int64_t item_work = 4;
constexpr int64_t slice_work = 16;

/// A slice, and the rows of it that are a segment.
struct member {
  int64_t segment;
  int64_t slice;
  int64_t first_row;
  int64_t rows;
};

/// Up to a slice for each lane, or one slice for all of them, on its way through the three steps.
template <class Float>
class slice_group {
  using row = typename panel_steps<Float>::row;

 public:
  static constexpr int panel_rows = 32768 / sizeof(row);
  using panel = std::array<row, panel_rows>;

  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): each step sets what the next reads.
  slice_group(const softmax_call& call, const panel_steps<Float>& steps, const member* members, int count)
      : call_(call), steps_(steps), count_(count) {
    for (int i = 0; i < count; ++i) {
      members_[i] = members[i];
      longest_ = larger(longest_, members[i].rows);
      for (const reduce::role array : {items_role, results_role}) {
        starts_[array][i] = call.slices.offset(array, kept_side, members[i].slice) +
                            (members[i].first_row * call.slices.steps[array][reduced_side]);
        are_neighbours_[array] &= starts_[array][i] == starts_[array][0] + i && members[i].rows == members[0].rows;
      }
    }
  }

  int64_t panels() const { return divide_up<int64_t>(longest_, depth()); }

  void run(panel& rows) {
    const bool is_held = panels() == 1;
    for (int64_t i = 0; i < panels(); ++i) add_peaks(find_peaks(i, rows));
    for (int64_t i = 0; i < panels(); ++i) add_sums(find_sums(i, rows, is_held));
    if (!prepare()) return;
    for (int64_t i = 0; i < panels(); ++i) write(i, rows, is_held);
  }

  void run_on_threads(const context& ctx) {
    std::mutex mutex;
    const int64_t share = divide_up(panels(), max_tasks);
    const auto for_each_panel = [&](auto visit) {
      parallel_for(ctx, static_cast<int>(divide_up(panels(), share)), [&](int task) {
        alignas(64) panel rows;  // NOLINT(cppcoreguidelines-pro-type-member-init)
        for (int64_t i = task * share; i < smaller((task + 1) * share, panels()); ++i) visit(i, rows);
      });
    };
    for_each_panel([&](int64_t i, panel& rows) {
      const lane_peaks found = find_peaks(i, rows);
      const std::scoped_lock lock(mutex);
      add_peaks(found);
    });
    for_each_panel([&](int64_t i, panel& rows) {
      const lane_sums found = find_sums(i, rows, false);
      const std::scoped_lock lock(mutex);
      add_sums(found);
    });
    bool writes = false;
    parallel_for(ctx, 1, [&](int /*task*/) { writes = prepare(); });
    if (writes) for_each_panel([&](int64_t i, panel& rows) { write(i, rows, false); });
  }

 private:
  using lane_peaks = std::array<peaks<Float>, lanes>;
  using lane_sums = std::array<uint128, lanes>;

  bool is_shared() const { return count_ == 1; }
  /// A slice's items in a panel.
  int depth() const { return is_shared() ? panel_rows * lanes : panel_rows; }
  int items_in(int64_t index, int64_t length) const {
    return static_cast<int>(std::clamp<int64_t>(length - (index * depth()), 0, depth()));
  }
  int rows_in(int64_t index) const { return divide_up(items_in(index, longest_), is_shared() ? lanes : 1); }

  /// Calls `visit(stretch, place in the panel)` for all of a panel's items.
  template <class Visit>
  void for_each_stretch(reduce::role array, int64_t index, panel& rows, Visit visit) const {
    const int64_t stride = call_.slices.steps[array][reduced_side];
    const bool by_rows = count_ == lanes && are_neighbours_[array];
    const arrangement each = by_rows ? arrangement::rows : arrangement::lane;
    for (int i = 0; i < (by_rows ? 1 : count_); ++i) {
      visit(stretch{starts_[array][i] + (index * depth() * stride), stride, items_in(index, members_[i].rows),
                    is_shared() ? arrangement::flat : each},
            reinterpret_cast<Float*>(&rows) + i);
    }
  }

  void load(int64_t index, panel& rows) const {
    const int count = rows_in(index);
    const bool is_full = count_ == lanes && are_neighbours_[items_role];
    for (int i = is_shared() || is_full ? count - 1 : 0; i < count; ++i) rows[i].fill(peaks<Float>::lowest);
    for_each_stretch(items_role, index, rows, [&](const stretch& part, Float* to) { steps_.load(part, to); });
  }

  lane_peaks find_peaks(int64_t index, panel& rows) const {
    load(index, rows);
    lane_peaks found;
    steps_.see(rows.data(), rows_in(index), found.data());
    return found;
  }

  void add_peaks(lane_peaks found) {
    for (int width = is_shared() ? lanes / 2 : 0; width > 0; width /= 2) {
      for (int lane = 0; lane < width; ++lane) found[lane] = found[lane] + found[lane + width];
    }
    for (int lane = 0; lane < count_; ++lane) tops_[lane] = tops_[lane] + found[lane];
  }

  lane_sums find_sums(int64_t index, panel& rows, bool is_held) const {
    if (!is_held) load(index, rows);
    row origins;
    for (int lane = 0; lane < lanes; ++lane) {
      const peaks<Float>& top = tops_[is_shared() ? 0 : lane];
      origins[lane] = call_.wanted == variant::softmax ? top.first : top.second;
    }
    lane_sums found{};
    steps_.exponentiate(rows.data(), rows_in(index), origins, found.data());
    return found;
  }

  void add_sums(const lane_sums& found) {
    for (int lane = 0; lane < lanes; ++lane) sums_[is_shared() ? 0 : lane] += found[lane];
  }

  /// Returns whether there are items to write.
  bool prepare() {
    for (int i = 0; i < count_; ++i) {
      const double logsumexp = steps_.prepare(tops_[i], sums_[i], firsts_[i], seconds_[i]);
      if (call_.wanted == variant::logsumexp) call_.store_logsumexp(members_[i].segment, members_[i].slice, logsumexp);
    }
    std::fill(firsts_.begin() + count_, firsts_.end(), firsts_[0]);
    std::fill(seconds_.begin() + count_, seconds_.end(), seconds_[0]);
    return call_.wanted != variant::logsumexp;
  }

  void write(int64_t index, panel& rows, bool is_held) const {
    if (!is_held && call_.wanted == variant::softmax) {
      find_sums(index, rows, false);
    } else if (!is_held) {
      load(index, rows);
    }
    steps_.normalise(rows.data(), rows_in(index), firsts_, seconds_);
    for_each_stretch(results_role, index, rows, [&](const stretch& part, Float* from) { steps_.store(part, from); });
  }

  const softmax_call& call_;
  const panel_steps<Float>& steps_;
  int count_;
  int64_t longest_ = 0;
  std::array<member, lanes> members_;
  int64_t starts_[2][lanes];
  bool are_neighbours_[2] = {true, true};
  lane_peaks tops_;
  lane_sums sums_{};
  row firsts_;
  row seconds_;
};

/// Numbers the slices of each segment in turn, and measures the work up to each.
class slice_order {
 public:
  explicit slice_order(const reduce::slicing& slices) : slices_(slices), width_(slices.counts[kept_side]) {}

  member operator[](int64_t index) const {
    if (!slices_.offsets) return {0, index, 0, slices_.counts[reduced_side]};
    const int64_t segment = width_ == 1 ? index : index / width_;
    const row_range rows = slices_.offsets.bounds(segment);
    return {segment, index - (segment * width_), rows.begin, rows.end - rows.begin};
  }

  int64_t work_through(int64_t index) const {
    const member last = (*this)[index];
    const int64_t earlier_rows = slices_.offsets ? last.first_row - slices_.offsets[0] : 0;
    return (earlier_rows * width_) + ((last.slice + 1) * last.rows) + ((index + 1) * slice_work);
  }

  /// The first of a lane's worth of slices, at about this much work.
  int64_t at(int64_t work, bool by_lanes) const {
    const int64_t found = first_where(slices_.results(), [&](int64_t each) { return work_through(each) > work; });
    return by_lanes && found < slices_.results() ? found - (found % width_ % lanes) : found;
  }

 private:
  const reduce::slicing& slices_;
  int64_t width_;
};

}  // namespace

template <class Float>
void run_panels(const context& ctx, const softmax_call& call, const panel_steps<Float>& steps) {
  const slice_order order(call.slices);
  const bool across = call.lies_across() && call.slices.counts[kept_side] >= lanes / 4;
  const int64_t work = order.work_through(call.slices.results() - 1);
  const int64_t tasks = tasks_for(item_work * work);
  const int64_t share = divide_up(work, tasks);
  // All threads share a group that is too much of the work to leave to one.
  const int threads = threads_for(ctx, tasks);
  const int64_t huge = threads == 1 ? work : larger(work / (int64_t{2} * threads), min_task_items);
  std::vector<std::vector<slice_group<Float>>> left(threads == 1 ? 0 : tasks);

  parallel_for(ctx, static_cast<int>(tasks), [&](int task) {
    alignas(64) typename slice_group<Float>::panel rows;  // NOLINT(*-pro-type-member-init)
    const auto run = [&](const member* members, int count) {
      slice_group<Float> group(call, steps, members, count);
      const bool is_huge = threads > 1 && members[0].rows * count > huge;
      is_huge ? left[task].push_back(group) : group.run(rows);
    };
    std::array<member, lanes> waiting{};
    int count = 0;
    const int64_t end = order.at((task + 1) * share, across);
    for (int64_t index = order.at(task * share, across); index < end; ++index) {
      const member next = order[index];
      if (!across && next.rows > longest_in_a_lane) {
        run(&next, 1);
        continue;
      }
      if (count == lanes || (count > 0 && across && next.segment != waiting[0].segment &&
                             larger(next.rows, waiting[0].rows) > longest_in_a_lane))
        run(waiting.data(), std::exchange(count, 0));
      waiting[count++] = next;
    }
    if (count > 0) run(waiting.data(), count);
  });
  for (std::vector<slice_group<Float>>& groups : left) {
    for (slice_group<Float>& group : groups) group.run_on_threads(ctx);
  }
}

template void run_panels(const context&, const softmax_call&, const panel_steps<float>&);
template void run_panels(const context&, const softmax_call&, const panel_steps<double>&);

}  // namespace warpwright::detail::softmax

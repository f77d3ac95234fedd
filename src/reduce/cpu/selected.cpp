// Brings the items of a batch to the kernels where `slice_set::selects`. Unless the kernels filter,
// an item that is left out is replaced by its slice's origin, which changes no result. That takes
// one pass, into a stage in L1.

#include <algorithm>

#include "reduce/cpu/batch.hpp"
#include "reduce/cpu/filter.hpp"
#include "reduce/cpu/reader.hpp"
#include "reduce/ordering.hpp"

// Highway compiles the filter once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/cpu/selected.cpp"
#include <hwy/foreach_target.h>

#include "reduce/cpu/filter_loops.hpp"

#if HWY_ONCE
namespace warpwright::detail::reduce::cpu {

HWY_EXPORT(filter_lines);

namespace {

template <class Bits>
class selecting_folder final : row_supplier {
  /// A stage leaves room in L1 for its source, and for the next source as it is fetched.
  static constexpr int run_items = 8192 / sizeof(Bits);
  static constexpr int overread = overread_bytes / sizeof(Bits);
  /// Runs are gathered in the first half, and filtered into the second.
  static constexpr int stage_items = 2 * (run_items + overread);

 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the buffers are large.
  selecting_folder(const slice_set& slices, const lane_kernels& kernels, const batch& results,
                   row_range rows, lane_states& states)
      : slices_(slices),
        all_(slices.all),
        kernels_(kernels),
        results_(results),
        rows_(rows),
        states_(states),
        reader_(slices.all),
        copies_(slices.all.filters() && !kernels.filters()),
        partner_(slices.all.has(factors_role) ? factors_role : mask_role) {
    std::copy_n(results.origins, results.lanes, origins_);
    std::ranges::fill(states.kept, 0);
  }

  void fold() {
    if (slices_.chosen == route::slices) return fold_slices();
    for (int lane = 0; lane < results_.lanes; lane += strip_.count) {
      const slice_part part = slices_.part_of(results_.first + lane);
      strip_ = {kept_side, part.slice, part.first,
                static_cast<int>(smaller<std::int64_t>(all_.counts[kept_side] - part.slice,
                                                       results_.lanes - lane))};
      strip_lane_ = lane;
      fold_columns(part);
    }
  }

 private:
  /// Calls `visit(array, room)` for each array that is read.
  template <class Visit>
  void for_each_array(Visit visit) {
    visit(items_role, stages_[items_role]);
    if (all_.has(factors_role)) visit(factors_role, stages_[factors_role]);
    if (all_.has(mask_role)) visit(mask_role, mask_stage_);
  }

  /// The lines are rows of `width` lanes from `lane` on, or runs if `width` is 0.
  void filter(int first_line, int lines, int lane, int width, prefetcher ahead = {}) {
    const int staged = width == 0 ? stage_items / 2 : 0;
    const auto starts = [&](role array) {
      return all_.has(array) ? starts_[array] + first_line : nullptr;
    };
    HWY_DYNAMIC_DISPATCH(filter_lines)(
        {.item_bytes = sizeof(Bits),
         .lines = lines,
         .width = width,
         .counts = counts_ + lane,
         .starts = {starts(items_role), starts(factors_role), starts(mask_role)},
         .stages = {stages_[items_role] + staged, stages_[factors_role] + staged},
         .largest_number = reader_.largest_number(),
         .origins = origins_ + lane,
         .kept = states_.kept + lane,
         .ahead = ahead});
  }

  /// Whether each result's items follow those of the one before, so that all are one stretch.
  bool lie_end_to_end(role array) const {
    if (all_.counts[kept_side] == 1) return true;
    const std::int64_t* steps = all_.steps[array];
    return !all_.offsets && !all_.gathers(array) && steps[reduced_side] != slicing::uneven &&
           steps[kept_side] == all_.counts[reduced_side] * steps[reduced_side];
  }

  /// Folds `counts_` items from `index` of each of some lanes. They have `total` items in all,
  /// not counting any that are known to lie in place.
  void fold_runs(int first, int end, std::int64_t index, int total, lane_states& to) {
    if (first == end) return;
    const std::int64_t width = all_.counts[kept_side];
    const std::int64_t first_slice = (results_.first + first) % width;
    const bool are_whole = index == 0 && results_.longest <= rows_.end;
    for_each_array([&](role array, auto* room) {
      const void** starts = starts_[array];
      if (are_whole && lie_end_to_end(array)) {
        const auto* items =
            reader_.read(array, {reduced_side, first_slice, results_.tops[first], total}, room);
        for (int lane = first; lane < end; items += counts_[lane++]) starts[lane] = items;
        return;
      }
      std::int64_t slice = first_slice;
      for (int lane = first; lane < end; ++lane, slice = slice + 1 < width ? slice + 1 : 0) {
        const auto count = static_cast<int>(counts_[lane]);
        starts[lane] =
            count == 0
                ? room
                : reader_.read(array, {reduced_side, slice, results_.tops[lane] + index, count},
                               room);
        if (total > 0) room += count;
      }
    });
    lane_items items{
        first, end - first, index, origins_ + first, &states_, starts_[partner_] + first};
    if (copies_) {
      // The filter and the fold each fetch half of the items that follow, so memory is never idle.
      const Bits* stage = stages_[items_role] + (stage_items / 2);
      const std::intptr_t bytes = total * std::intptr_t{sizeof(Bits)};
      const auto next = reinterpret_cast<std::intptr_t>(starts_[items_role][first]) + bytes;
      filter(first, end - first, first, 0, prefetcher::at_half_speed(next, stage));
      items.ahead = prefetcher::at_half_speed(next + (bytes / 2), stage);
    }
    kernels_.fold_runs(items, starts_[items_role] + first, counts_ + first, to);
  }

  /// How many items from `index` on may be read where they lie, in each of the slices from `first`
  /// to `last`. They need no room in a stage.
  std::int64_t in_place(std::int64_t first, std::int64_t last, std::int64_t index) {
    std::int64_t count = copies_ ? 0 : layout::max_size;
    for_each_array([&](role array, auto* /*room*/) {
      count = smaller(count, reader_.in_place(array, first, last, index));
    });
    return count;
  }

  /// Returns false unless every run is short enough for the kernels, and none needs a stage.
  bool fold_in_place() {
    const int lanes = results_.lanes;
    if (rows_.begin > 0 || results_.longest > smaller<std::int64_t>(rows_.end, most_run_items))
      return false;
    const std::int64_t first = all_.offsets ? 0 : results_.first;
    const std::int64_t slices = all_.offsets ? all_.counts[kept_side] : lanes;
    if (in_place(first, first + slices - 1, results_.tops[lanes - 1]) <= results_.longest)
      return false;
    std::copy_n(results_.counts, lanes, counts_);
    fold_runs(0, lanes, 0, 0, states_);
    return true;
  }

  void fold_slices() {
    if (fold_in_place()) return;
    // The lanes from `first` on have runs that wait for one call, and have `total` items.
    int first = 0;
    int total = 0;
    const row_range rows = rows_;
    for (int lane = 0, lanes = results_.lanes; lane < lanes; ++lane) {
      const auto count =
          larger<std::int64_t>(smaller(results_.counts[lane], rows.end) - rows.begin, 0);
      if (total + count > run_items) {
        fold_runs(first, lane, rows.begin, total, states_);
        first = lane;
        total = 0;
        if (count > run_items) {
          fold_long_slice(first++);
          continue;
        }
      }
      counts_[lane] = count;
      total += static_cast<int>(count);
    }
    fold_runs(first, results_.lanes, rows.begin, total, states_);
  }

  void fold_long_slice(int lane) {
    const std::int64_t slice = (results_.first + lane) % all_.counts[kept_side];
    fold_in_pieces(kernels_, rows_, lane, 1, results_.counts[lane], most_run_items, states_, more_,
                   [&](std::int64_t index, int count, lane_states& to) {
                     count = static_cast<int>(std::clamp<std::int64_t>(
                         in_place(slice, slice, results_.tops[lane] + index),
                         smaller(count, run_items), count));
                     counts_[lane] = count;
                     fold_runs(lane, lane + 1, index, count, to);
                     return count;
                   });
  }

  void prepare(int top, int end) override {
    const stretch strip = strip_;
    for_each_array([&, pitch = round_up(strip.count, overread)]<class T>(role array, T* room) {
      const std::uintptr_t limit = reader_.template row_limit<T>(array, strip.count);
      const void** starts = starts_[array];
      for (int row = top; row < end; ++row, room += pitch) {
        if (reinterpret_cast<std::uintptr_t>(starts[row]) < limit) continue;
        starts[row] =
            reader_.read(array, {kept_side, strip.slice, strip.index + row, strip.count}, room);
      }
    });
    if (!copies_) return;
    // The kernels fetch later rows of the items, but know nothing of the mask.
    for (int row = end; all_.has(mask_role) && row < smaller((2 * end) - top, piece_rows_); ++row) {
      for (int lane = 0; lane < strip.count; lane += 64)
        prefetcher{.offset = lane}.fetch(starts_[mask_role][row]);
    }
    filter(top, end - top, strip_lane_, strip.count);
  }

  void fold_columns(const slice_part& part) {
    const int lanes = strip_.count;
    // Short steps keep memory busy, since only the fold prefetches rows. Fewer rows than these
    // would not repay a step.
    constexpr int least_rows = 8;
    const int fitting = stage_items / round_up(lanes, overread);
    const int step = smaller(larger(fitting / 4, smaller(fitting, least_rows)), most_filtered_rows);
    fold_in_pieces(kernels_, rows_, strip_lane_, lanes, part.length, most_rows, states_, more_,
                   [&](std::int64_t index, int rows, lane_states& to) {
                     strip_.index = part.first + index;
                     piece_rows_ = rows;
                     for_each_array([&]<class T>(role array, T* /*room*/) {
                       reader_.template locate_rows<T>(array, strip_, rows, starts_[array]);
                     });
                     kernels_.fold_rows({.first_lane = strip_lane_,
                                         .lanes = lanes,
                                         .first_index = index,
                                         .origins = origins_ + strip_lane_,
                                         .whole = &states_,
                                         .partner_starts = starts_[partner_],
                                         .supplier = this,
                                         .supplied_rows = step},
                                        starts_[items_role], rows, to);
                     return rows;
                   });
  }

  const slice_set& slices_;
  const slicing& all_;
  const lane_kernels& kernels_;
  const batch& results_;
  row_range rows_;
  lane_states& states_;
  stretch_reader<Bits> reader_;
  /// Whether the kernels take a filtered copy of the items.
  bool copies_;
  role partner_;
  /// The first of the rows that are being folded, its first lane, and how many rows there are.
  stretch strip_{};
  int strip_lane_ = 0;
  int piece_rows_ = 0;

  lane_states more_;
  alignas(overread_bytes) Bits stages_[2][stage_items];
  std::uint8_t mask_stage_[stage_items + overread_bytes];
  Bits origins_[batch_lanes + overread];
  const void* starts_[input_roles][larger(most_rows, batch_lanes)];
  std::int64_t counts_[batch_lanes];
};

/// The bits of an item that changes no sum, least item or greatest item.
std::uint64_t identity_of(const reduction& wanted) {
  if (!is_extremum(wanted.operation)) return 0;
  const bool is_max = wanted.operation == op::max;
  const std::uint64_t sign = std::uint64_t{1} << ((8 * size_of(wanted.input)) - 1);
  if (is_float(wanted.input)) return format_of(wanted.input).infinity() | (is_max ? sign : 0);
  return (is_max ? 0 : ~std::uint64_t{0}) ^ (is_unsigned(wanted.input) ? 0 : sign);
}

/// Looks at ever longer stretches, since the first item is nearly always kept.
template <class Bits>
void find_origin(const slicing& all, const stretch_reader<Bits>& reader, const slice_part& part,
                 std::uint64_t& origin, std::int64_t& origin_index) {
  constexpr int most = 1024;
  Bits room[most];
  std::uint8_t kept[most];
  for (std::int64_t index = 0; index < part.length;) {
    const auto count =
        static_cast<int>(std::min<std::int64_t>({part.length - index, (8 * index) + 1, most}));
    const stretch next{reduced_side, part.slice, part.first + index, count};
    const Bits* items = reader.read(items_role, next, room);
    kept[0] = 1;
    if (all.filters()) reader.mark(next, items, nullptr, kept);
    if (const auto found = std::find(kept, kept + count, 1) - kept; found < count) {
      origin = items[found];
      origin_index = index + found;
      return;
    }
    index += count;
  }
}

}  // namespace

void describe_selected(const slice_set& slices, const reduction& wanted, batch& results) {
  const int lanes = results.lanes;
  if (slices.offsets) {
    const offset_table offsets = slices.offsets;
    const std::int64_t width = slices.all.counts[kept_side];
    std::int64_t segment = results.first / width;
    std::int64_t longest = 0;
    for (std::int64_t lane = 0, end = width - (results.first % width); lane < lanes; end += width) {
      const row_range rows = offsets.bounds(segment++);
      longest = larger(longest, rows.end - rows.begin);
      do {
        results.tops[lane] = rows.begin;
        results.counts[lane] = rows.end - rows.begin;
      } while (++lane < smaller<std::int64_t>(end, lanes));
    }
    results.longest = longest;
  } else {
    std::fill_n(results.tops, lanes, 0);
    std::fill_n(results.counts, lanes, slices.items.count);
  }
  std::fill_n(results.origins, lanes, identity_of(wanted));
  if (!exact::is_variance(wanted.operation) &&
      !(gives_index(wanted.operation) && slices.all.filters()))
    return;
  dispatch_width(wanted.input, [&]<class Bits>() {
    const stretch_reader<Bits> reader(slices.all);
    for (int lane = 0; lane < lanes; ++lane) {
      results.origin_indices[lane] = 0;
      find_origin(slices.all, reader, slices.part_of(results.first + lane), results.origins[lane],
                  results.origin_indices[lane]);
    }
  });
}

void fold_selected(const slice_set& slices, const lane_kernels& kernels, const batch& results,
                   row_range rows, lane_states& states) {
  dispatch_width(slices.all.type, [&]<class Bits>() {
    selecting_folder<Bits>(slices, kernels, results, rows, states).fold();
  });
}

}  // namespace warpwright::detail::reduce::cpu
#endif

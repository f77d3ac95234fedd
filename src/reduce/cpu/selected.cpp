// Brings the items of a batch to the kernels where `slice_set::selects`. An item that is left out is
// replaced by one that changes no result: zero for a sum, and otherwise its slice's first kept item.

#include <algorithm>

#include "reduce/cpu/batch.hpp"
#include "reduce/cpu/reader.hpp"
#include "reduce/ordering.hpp"

namespace warpwright::detail::reduce::cpu {
namespace {

template <class Bits>
class selecting_folder {
  using reader = stretch_reader<Bits>;
  /// The stages stay in L1.
  static constexpr int stage_items = 2 * reader::most;
  static constexpr int overread = overread_bytes / sizeof(Bits);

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
        reader_(slices.all) {
    std::copy_n(results.origins, results.lanes, origins_);
    std::fill_n(states.kept, results.lanes, 0);
  }

  void fold() {
    if (slices_.chosen == route::slices) return fold_slices();
    for (int lane = 0; lane < results_.lanes;) {
      const slice_part part = slices_.part_of(results_.first + lane);
      const auto lanes = static_cast<int>(
          smaller<std::int64_t>(all_.counts[kept_side] - part.slice, results_.lanes - lane));
      fold_columns(part, lane, lanes);
      lane += lanes;
    }
  }

 private:
  /// Makes a stretch ready as run or row number `place`, with the stages from `staged` on as room.
  void prepare(const stretch& part, int place, int staged, int lane) {
    const Bits* items = reader_.read(items_role, part, stages_[items_role] + staged);
    const Bits* factors =
        all_.has(factors_role) ? reader_.read(factors_role, part, stages_[factors_role] + staged) : nullptr;
    if (all_.filters()) {
      reader_.mark(part, items, factors, kept_);
      items = replace(part, items, stages_[items_role] + staged, lane);
      if (factors != nullptr) factors = replace(part, factors, stages_[factors_role] + staged, lane);
      if (part.along == kept_side) {
        for (int i = 0; i < part.count; ++i) states_.kept[lane + i] += kept_[i];
      } else {
        std::uint16_t count = 0;
        for (int i = 0; i < part.count; ++i) count += kept_[i];
        states_.kept[lane] += count;
      }
    }
    starts_[place] = items;
    factor_starts_[place] = factors;
  }

  const Bits* replace(const stretch& part, const Bits* items, Bits* to, int lane) const {
    const auto replace_by = [&, count = part.count](auto neutral) {
#pragma omp simd
      for (int i = 0; i < count; ++i) {
        const auto keeps = static_cast<Bits>(Bits{0} - kept_[i]);
        to[i] = static_cast<Bits>((items[i] & keeps) | (neutral(i) & ~keeps));
      }
    };
    if (part.along == kept_side) {
      replace_by([&](int i) { return origins_[lane + i]; });
    } else {
      replace_by([own = origins_[lane]](int /*i*/) { return own; });
    }
    return to;
  }

  lane_items lanes_from(int first, int lanes, std::int64_t index, int place) const {
    return {first, lanes, index, origins_ + first, factor_starts_ + place};
  }

  void fold_slices() {
    // The lanes from `first` on have runs that wait for one call, and have `staged` items.
    int first = 0;
    int staged = 0;
    const auto fold_up_to = [&](int lane) {
      if (lane > first)
        kernels_.fold_runs(lanes_from(first, lane - first, rows_.begin, first), starts_ + first,
                           counts_ + first, states_);
      first = lane;
      staged = 0;
    };
    slice_part part{};
    for (int lane = 0; lane < results_.lanes; ++lane) {
      part = slices_.part_of(results_.first + lane);
      const std::int64_t count = larger<std::int64_t>(smaller(part.length, rows_.end) - rows_.begin, 0);
      if (count > reader::most) {
        fold_up_to(lane);
        fold_long_slice(part, first++);
        continue;
      }
      if (staged + count > stage_items) fold_up_to(lane);
      counts_[lane] = count;
      starts_[lane] = factor_starts_[lane] = stages_[items_role];
      if (count > 0)
        prepare({reduced_side, part.slice, part.first + rows_.begin, static_cast<int>(count)}, lane, staged, lane);
      staged += static_cast<int>(count);
    }
    fold_up_to(results_.lanes);
  }

  void fold_long_slice(const slice_part& part, int lane) {
    fold_in_pieces(kernels_, rows_, lane, 1, part.length, reader::most, states_, more_,
                   [&](std::int64_t index, int count, lane_states& to) {
                     prepare({reduced_side, part.slice, part.first + index, count}, lane, 0, lane);
                     counts_[lane] = count;
                     kernels_.fold_runs(lanes_from(lane, 1, index, lane), starts_ + lane, counts_ + lane, to);
                     return count;
                   });
  }

  void fold_columns(const slice_part& part, int lane, int lanes) {
    const int pitch = round_up(lanes, overread);
    fold_in_pieces(kernels_, rows_, lane, lanes, part.length, most_rows, states_, more_,
                   [&](std::int64_t index, int most, lane_states& to) {
                     int rows = 0;
                     for (int staged = 0; rows < most && staged + pitch <= stage_items; ++rows) {
                       prepare({kept_side, part.slice, part.first + index + rows, lanes}, rows, staged, lane);
                       if (starts_[rows] == stages_[items_role] + staged ||
                           factor_starts_[rows] == stages_[factors_role] + staged)
                         staged += pitch;
                     }
                     kernels_.fold_rows(lanes_from(lane, lanes, index, 0), starts_, rows, to);
                     return rows;
                   });
  }

  const slice_set& slices_;
  const slicing& all_;
  const lane_kernels& kernels_;
  const batch& results_;
  row_range rows_;
  lane_states& states_;
  reader reader_;

  lane_states more_;
  alignas(overread_bytes) Bits stages_[2][stage_items + overread];
  std::uint8_t kept_[reader::most];
  Bits origins_[batch_lanes + overread];
  const void* starts_[larger(most_rows, batch_lanes)];
  const void* factor_starts_[larger(most_rows, batch_lanes)];
  std::int64_t counts_[batch_lanes];
};

/// Looks at ever longer stretches, since the first item is nearly always kept.
template <class Bits>
void find_origin(const slicing& all, const stretch_reader<Bits>& reader, const slice_part& part,
                 std::uint64_t& origin, std::int64_t& origin_index) {
  constexpr int most = stretch_reader<Bits>::most;
  Bits room[most];
  std::uint8_t kept[most];
  for (std::int64_t index = 0; index < part.length;) {
    const auto count = static_cast<int>(std::min<std::int64_t>({part.length - index, (8 * index) + 1, most}));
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
  const bool has_origins =
      exact::is_variance(wanted.operation) || (is_extremum(wanted.operation) && slices.all.filters());
  dispatch_width(wanted.input, [&]<class Bits>() {
    const stretch_reader<Bits> reader(slices.all);
    for (int lane = 0; lane < results.lanes; ++lane) {
      const slice_part part = slices.part_of(results.first + lane);
      results.counts[lane] = part.length;
      results.longest = larger(results.longest, part.length);
      results.origins[lane] = results.origin_indices[lane] = 0;
      if (has_origins)
        find_origin(slices.all, reader, part, results.origins[lane], results.origin_indices[lane]);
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

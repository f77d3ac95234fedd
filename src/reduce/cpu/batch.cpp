// Brings a batch's items to the kernels. They are read where they lie if they are contiguous, and
// not so near the array's end that a vector would pass it. Otherwise they are copied to a stage.

#include "reduce/cpu/batch.hpp"

#include <algorithm>
#include <cstring>
#include <span>

namespace warpwright::detail::reduce::cpu {
namespace {

template <class Bits>
class batch_folder {
  /// It stays in L1.
  static constexpr int stage_items = 16384 / sizeof(Bits);
  static constexpr int run_items = smaller(stage_items, most_run_items);
  static constexpr int overread = overread_bytes / sizeof(Bits);

 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the buffers are large.
  batch_folder(const slice_set& slices, const lane_kernels& kernels, const batch& results,
               row_range rows, lane_states& states)
      : slices_(slices),
        kernels_(kernels),
        results_(results),
        rows_(rows),
        states_(states),
        data_(reinterpret_cast<const Bits*>(slices.data)),
        readable_((slices.end - slices.data) / std::int64_t{sizeof(Bits)}) {}

  void read_origins() {
    for (int lane = 0; lane < results_.lanes; ++lane)
      origins_[lane] = results_.counts[lane] > 0 ? data_[results_.tops[lane]] : 0;
  }

  void fold() {
    if (slices_.chosen == route::slices) return fold_slices();
    if (slices_.chosen == route::gathered_columns && !slices_.offsets)
      return fold_gathered(0, results_.lanes, results_.longest);
    slices_.for_each_strip(results_.first, results_.lanes, [&](const strip& each) {
      if (slices_.chosen == route::columns) return fold_columns(each);
      fold_gathered(each.first_lane, each.lanes, each.rows.count);
    });
  }

 private:
  lane_items lanes_from(int first, int lanes, std::int64_t index) const {
    return {first, lanes, index, origins_ + first, &states_};
  }

  template <class Fold>
  void fold_in_pieces(int first_lane, int lanes, std::int64_t count, int piece, Fold fold) {
    cpu::fold_in_pieces(kernels_, rows_, first_lane, lanes, count, piece, states_, more_, fold);
  }

  /// Copies some items of the slice that starts at `top`.
  void gather(std::int64_t top, std::int64_t first, std::int64_t count, Bits* to) const {
    const std::int64_t stride = slices_.items.row_stride();
    for_each_stretch(slices_.items, first, count, [&](std::int64_t offset, std::int64_t length) {
      const Bits* from = data_ + top + offset;
      if (stride == 1 && length > 4) {
        std::memcpy(to, from, length * sizeof(Bits));
      } else {
#pragma GCC unroll 4
        for (std::int64_t i = 0; i < length; ++i) to[i] = from[i * stride];
      }
      to += length;
    });
  }

  void fold_slices() {
    const bool contiguous = slices_.items.contiguous();
    const std::span tops(results_.tops, results_.lanes);
    if (contiguous && results_.longest <= smaller<std::int64_t>(run_items, rows_.end) &&
        rows_.begin == 0 && results_.highest + results_.longest + overread <= readable_) {
      std::ranges::transform(tops, starts_,
                             [data = data_](std::int64_t top) { return data + top; });
      return kernels_.fold_runs(lanes_from(0, results_.lanes, 0), starts_, results_.counts,
                                states_);
    }

    // The lanes from `first` on have runs that wait for one call, and have `staged` items.
    int first = 0;
    std::int64_t staged = 0;
    const auto fold_up_to = [&](int lane) {
      if (lane > first)
        kernels_.fold_runs(lanes_from(first, lane - first, rows_.begin), starts_ + first,
                           counts_ + first, states_);
      first = lane;
      staged = 0;
    };
    for (int lane = 0; lane < results_.lanes; ++lane) {
      const std::int64_t count = smaller(results_.counts[lane], rows_.end) - rows_.begin;
      counts_[lane] = count;
      if (count > run_items) {
        fold_up_to(lane);
        fold_long_slice(first++, tops[lane], rows_.begin + count);
      } else if (contiguous && tops[lane] + rows_.begin + count + overread <= readable_) {
        starts_[lane] = data_ + tops[lane] + rows_.begin;
      } else {
        if (staged + count > stage_items) fold_up_to(lane);
        starts_[lane] = stage_ + staged;
        if (count > 0) gather(tops[lane], rows_.begin, count, stage_ + staged);
        staged += count;
      }
    }
    fold_up_to(results_.lanes);
  }

  void fold_long_slice(int lane, std::int64_t top, std::int64_t count) {
    // Shorter stretches are copied together, which costs less than a call for each.
    constexpr std::int64_t least_stretch = 512;
    fold_in_pieces(
        lane, 1, count, run_items, [&](std::int64_t index, std::int64_t most, lane_states& to) {
          const auto [offset, left] = slices_.items.locate(index);
          const std::int64_t in_place = smaller(left, readable_ - overread - top - offset);
          const void* start = stage_;
          if (slices_.items.row_stride() == 1 && in_place >= smaller(most, least_stretch)) {
            start = data_ + top + offset;
            most = smaller(most, in_place);
          } else {
            gather(top, index, most, stage_);
          }
          kernels_.fold_runs(lanes_from(lane, 1, index), &start, &most, to);
          return kernels_.is_settled(to, lane) ? count - index : most;
        });
  }

  /// Calls `visit(row, offset)` for `count` rows from index `first`.
  template <class Visit>
  void for_each_row(std::int64_t first, int count, Visit visit) const {
    const std::int64_t stride = slices_.items.row_stride();
    int row = 0;
    for_each_stretch(slices_.items, first, count, [&](std::int64_t offset, std::int64_t length) {
      for (int i = 0; i < length; ++i, offset += stride) visit(row + i, offset);
      row += static_cast<int>(length);
    });
  }

  void fold_columns(const strip& each) {
    const std::int64_t last_safe = readable_ - overread - each.lanes;
    fold_in_pieces(
        each.first_lane, each.lanes, each.rows.count, most_rows,
        [&](std::int64_t index, int rows, lane_states& to) {
          for_each_row(
              index, rows, [&, top = each.rows.offset, data = data_](int row, std::int64_t offset) {
                starts_[row] =
                    top + offset <= last_safe ? data + top + offset : in_tail(top + offset);
              });
          kernels_.fold_rows(lanes_from(each.first_lane, each.lanes, index), starts_, rows, to);
          return rows;
        });
  }

  /// The place of an item near the array's end, in a copy of that end.
  [[gnu::noinline]] const Bits* in_tail(std::int64_t offset) {
    const auto size = smaller<std::int64_t>(
        (slices_.end - slices_.begin) / std::int64_t{sizeof(Bits)}, batch_lanes + overread);
    if (!has_tail_) std::copy_n(data_ + readable_ - size, size, stage_);
    has_tail_ = true;
    return stage_ + (offset - (readable_ - size));
  }

  void fold_gathered(int first_lane, int lanes, std::int64_t count) {
    const int pitch = round_up(lanes, overread);
    const std::int64_t* tops = results_.tops + first_lane;
    fold_in_pieces(first_lane, lanes, count, smaller(stage_items / pitch, most_rows),
                   [&](std::int64_t index, int rows, lane_states& to) {
                     for_each_row(index, rows, [&](int row, std::int64_t offset) {
                       const Bits* from = data_ + offset;
                       Bits* staged = stage_ + (row * pitch);
                       starts_[row] = staged;
#pragma GCC unroll 8
                       for (int lane = 0; lane < lanes; ++lane) staged[lane] = from[tops[lane]];
                     });
                     kernels_.fold_rows(lanes_from(first_lane, lanes, index), starts_, rows, to);
                     return rows;
                   });
  }

  const slice_set& slices_;
  const lane_kernels& kernels_;
  const batch& results_;
  row_range rows_;
  lane_states& states_;
  const Bits* data_;
  /// The offset just past the array's highest item.
  std::int64_t readable_;
  bool has_tail_ = false;

  lane_states more_;
  alignas(overread_bytes) Bits stage_[stage_items + overread];
  Bits origins_[batch_lanes + overread];
  const void* starts_[larger(most_rows, batch_lanes)];
  std::int64_t counts_[batch_lanes];
};

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the lists are large.
batch::batch(const slice_set& slices, const reduction& wanted, std::int64_t first_result, int count)
    : first(first_result), lanes(count), longest(slices.offsets ? 0 : slices.items.count) {
  if (slices.selects) {
    describe_selected(slices, wanted, *this);
    return;
  }
  if (slices.offsets && slices.columns == 1) {
    // The same as the loop below, in far fewer instructions.
    const offset_table offsets = slices.offsets;
    const std::int64_t stride = slices.items.row_stride();
    std::int64_t most = 0;
    for (int lane = 0; lane < count; ++lane) {
      const std::int64_t row = offsets[first_result + lane];
      const std::int64_t rows = offsets[first_result + lane + 1] - row;
      tops[lane] = row * stride;
      counts[lane] = rows;
      most = larger(most, rows);
    }
    longest = most;
    highest = larger(tops[0], tops[count - 1]);
    return;
  }
  const bool needs_tops = slices.chosen != route::columns || exact::is_variance(wanted.operation);
  if (!needs_tops && !slices.offsets && longest > 0 && wanted.operation != op::mean) return;
  slices.for_each_strip(first, lanes, [&, stride = slices.column_stride](const strip each) {
    longest = larger(longest, each.rows.count);
    std::fill_n(counts + each.first_lane, each.lanes, each.rows.count);
    std::int64_t top = each.rows.offset;
    highest = std::max({highest, top, top + ((each.lanes - 1) * stride)});
    for (int i = 0; i < (needs_tops ? each.lanes : 0); ++i, top += stride)
      tops[each.first_lane + i] = top;
  });
}

void fold_batch(const slice_set& slices, const reduction& wanted, const lane_kernels& kernels,
                const batch& results, row_range rows, lane_states& states) {
  states.digits.clear();
  if (slices.selects) return fold_selected(slices, kernels, results, rows, states);
  dispatch(wanted.input, [&]<class T>() {
    batch_folder<unsigned_of_size<sizeof(T)>> folder(slices, kernels, results, rows, states);
    if (exact::is_variance(wanted.operation)) folder.read_origins();
    folder.fold();
  });
}

}  // namespace warpwright::detail::reduce::cpu

#pragma once

#include <hwy/aligned_allocator.h>

#include <cstdint>
#include <memory>
#include <new>

#include "scan/cpu/column_sum.hpp"
#include "scan/cpu/panel.hpp"

namespace warpwright::detail::scan::cpu {

/// One thread's memory for scanning panels. Lanes carry two f64 and a bound on what those leave
/// out. A lane with a result that this cannot decide is scanned again, with an exact sum.
class panel_scanner {
 public:
  /// For panels that are no larger than `largest`.
  panel_scanner(const panel_loops& loops, bool exclusive, const panel& largest)
      : loops_(loops),
        exclusive_(exclusive),
        capacity_(static_cast<std::size_t>(largest.pitch() * largest.depth)),
        cells_(allocate(capacity_)),
        starts_(std::make_unique_for_overwrite<column_sum[]>(largest.columns)),
        totals_(std::make_unique_for_overwrite<column_sum[]>(largest.columns)) {}

  void scan(const panel& shape, const void* items, const panel_places& from, void* results,
            const panel_places& to, const link& chain) {
    panel_ = shape;
    panel_.cells = cells_.get();
    const bool has_huge = loops_.load(panel_, items, from);
    head_lanes_ = 0;
    for (int row = 0; shape.heads != nullptr && row < shape.depth; ++row)
      head_lanes_ |= shape.heads[row];

    const bool has_whole_columns = shape.pieces == 1 && chain.is_first && chain.is_last;
    if (has_whole_columns) {
      chain.turn([] {});
      sums_ = {};
    } else {
      find_starts(chain, has_huge);
    }
    const std::uint64_t undecided =
        has_huge ? ~std::uint64_t{0} : loops_.scan(panel_, sums_, exclusive_);
    if (undecided != 0) {
      if (!spare_cells_) spare_cells_ = allocate(capacity_);
      panel again = panel_;
      again.cells = spare_cells_.get();
      loops_.load(again, items, from);
      for (int column = 0; column < shape.columns; ++column) {
        if (has_whole_columns) starts_[column].sum.clear();
        redo(again, column, undecided);
      }
    }
    loops_.store(panel_, results, to);
  }

 private:
  static hwy::AlignedFreeUniquePtr<double[]> allocate(std::size_t count) {
    auto cells = hwy::AllocateAligned<double>(count);
    if (!cells) throw std::bad_alloc();
    return cells;
  }

  /// The last lane of a column, up to `lane`, that has a head; or else the column's first lane.
  int lane_of_last_head(int lane) const {
    while (lane >= panel_.columns && (head_lanes_ >> lane & 1) == 0) lane -= panel_.columns;
    return lane;
  }

  /// Calls `add(item)` on a lane's items from its last head on.
  template <class Add>
  static void for_open_items(const panel& items, int lane, Add add) {
    int row = items.heads == nullptr ? 0 : items.depth - 1;
    while (row > 0 && !items.has_head(row, lane)) --row;
    for (; row < items.depth; ++row) add(items.at(row, lane));
  }

  /// Sums a column exactly, from its last head on.
  void total(int column, bool has_huge) {
    column_sum& all = totals_[column];
    all.sum.clear();
    for (int lane = lane_of_last_head(panel_.lanes() - panel_.columns + column);
         lane < panel_.lanes(); lane += panel_.columns) {
      if (has_huge) {
        for_open_items(panel_, lane, [&](double item) { all.sum.add(item); });
      } else if (sums_.bound[lane] > 0 && std::isfinite(sums_.high[lane])) {
        for_open_items(panel_, lane, [&](double item) { all.rest.add(item); });
      } else {
        all.add(sums_[lane]);
      }
    }
  }

  void find_starts(const link& chain, bool has_huge) {
    loops_.sum(panel_, sums_);
    for (int column = 0; column < panel_.columns && !chain.is_last; ++column)
      total(column, has_huge);
    chain.turn([&] {
      for (int column = 0; column < panel_.columns; ++column)
        chain.pass_on(column, starts_[column], totals_[column], head_lanes_ != 0);
    });
    set_starts();
  }

  /// Replaces the lanes' own sums with the sums before them.
  void set_starts() {
    const int lanes = panel_.lanes();
    for (int column = 0; column < panel_.columns; ++column) {
      exact::leading_sum start = starts_[column].sum.leading;
      int lane = column;
      for (; lane + panel_.columns < lanes; lane += panel_.columns) {
        const exact::leading_sum own = sums_[lane];
        sums_.set(lane, start);
        if ((head_lanes_ >> lane & 1) != 0) start = {};
        start.add(own.high);
        if (std::isfinite(own.high)) start.add(own.low);
        start.bound += own.bound;
      }
      sums_.set(lane, start);
    }
    for (int lane = lanes; lane < panel_.pitch(); ++lane) sums_.set(lane, {});
  }

  /// Scans a column's undecided lanes exactly. The other lanes are only added, where needed.
  void redo(const panel& items, int column, std::uint64_t undecided) {
    exact::running_sum<double>& sum = starts_[column].sum;
    const int step = items.columns;
    int next = column;
    for (int lane = column; lane < items.lanes(); lane += step) {
      if ((undecided >> lane & 1) == 0) continue;
      if (next < lane) next = larger(next, lane_of_last_head(lane - step));
      for (; next < lane; next += step) {
        if ((head_lanes_ >> next & 1) != 0) sum.clear();
        for_open_items(items, next, [&](double item) { sum.add(item); });
      }
      for (int row = 0; row < items.depth; ++row) {
        if (items.has_head(row, lane)) sum.clear();
        if (!exclusive_) sum.add(items.at(row, lane));
        panel_.at(row, lane) = loops_.round(sum);
        if (exclusive_) sum.add(items.at(row, lane));
      }
      next += step;
    }
  }

  lane_sums sums_;
  const panel_loops& loops_;
  bool exclusive_;
  std::size_t capacity_;
  hwy::AlignedFreeUniquePtr<double[]> cells_;
  hwy::AlignedFreeUniquePtr<double[]> spare_cells_;
  std::unique_ptr<column_sum[]> starts_;
  std::unique_ptr<column_sum[]> totals_;
  panel panel_{};
  std::uint64_t head_lanes_ = 0;
};

}  // namespace warpwright::detail::scan::cpu

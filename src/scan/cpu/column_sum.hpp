#pragma once

#include <warpwright/detail/core/host_fold.hpp>

#include "exact/running_sum.hpp"

namespace warpwright::detail::scan::cpu {

/// The exact sum of one column so far.
struct column_sum {
  exact::spilled_sum<double> rest;
  exact::running_sum<double> sum{rest};

  void assign(const column_sum& other) {
    sum.clear();
    sum.leading = other.sum.leading;
    rest.add(other.rest);
  }

  /// `other` must be all of its sum, unless that is not finite.
  void add(const exact::leading_sum& other) {
    sum.add(other.high);
    if (std::isfinite(other.high)) sum.add(other.low);
  }

  void add(const column_sum& other) {
    add(other.sum.leading);
    if (other.rest.empty()) return;
    rest.add(other.rest);
    sum.tighten();
  }
};

/// How a chunk's columns go on from the chunk before, and into the next.
struct link {
  bool is_first;
  bool is_last;
  /// The columns' sums so far.
  column_sum* carry;
  const in_turn& turn;

  /// In the chunk's turn, gives a column its `start`, and moves its carry on by the `total` of its
  /// items from their last head on.
  void pass_on(int column, column_sum& start, const column_sum& total, bool has_head) const {
    is_first ? start.sum.clear() : start.assign(carry[column]);
    if (is_last) return;
    if (is_first || has_head) carry[column].sum.clear();
    carry[column].add(total);
  }
};

}  // namespace warpwright::detail::scan::cpu

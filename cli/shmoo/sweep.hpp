#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "cli/bench/meter.hpp"
#include "cli/bench/row.hpp"

namespace warpwright::cli::shmoo {

/// One way to do the work, timed at each of some thread or warp counts.
struct sweep_row {
  std::string name;
  std::function<bench::contender(int column)> entrant;
};

/// Microseconds for each column; NaN for a wrong result.
struct timed_row {
  std::string name;
  std::vector<double> times;

  bool right() const {
    return std::ranges::none_of(times, [](double time) { return std::isnan(time); });
  }
  std::size_t fastest() const {
    return std::ranges::min_element(
               times, {}, [](double time) { return std::isnan(time) ? HUGE_VAL : time; }) -
           times.begin();
  }
};

struct sweep {
  std::vector<int> columns;
  std::vector<timed_row> rows;

  /// Verifies each cell, and times each row's right ones in turn.
  sweep(std::vector<int> counts, const std::vector<sweep_row>& wanted, bench::meter& clock);

  bool right() const { return std::ranges::all_of(rows, &timed_row::right); }
  void print(std::string_view title, std::string_view corner) const;
};

}  // namespace warpwright::cli::shmoo

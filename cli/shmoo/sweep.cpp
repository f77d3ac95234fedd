#include "cli/shmoo/sweep.hpp"

#include <fmt/core.h>

namespace warpwright::cli::shmoo {

sweep::sweep(std::vector<int> counts, const std::vector<sweep_row>& wanted, bench::meter& clock)
    : columns(std::move(counts)) {
  constexpr int trials = 11;
  for (const sweep_row& row : wanted) {
    std::vector<std::function<void()>> calls;
    std::vector<std::size_t> right;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const bench::contender entrant = row.entrant(columns[i]);
      entrant.poison();
      entrant.run();
      if (!entrant.check().right) continue;
      calls.push_back(entrant.run);
      right.push_back(i);
    }
    const std::vector<bench::timing> timings = time_in_turn(clock, calls, trials);
    rows.push_back({row.name, std::vector<double>(columns.size(), NAN)});
    for (std::size_t i = 0; i < right.size(); ++i)
      rows.back().times[right[i]] = 1e6 * timings[i].median;
  }
}

void sweep::print(std::string_view title, std::string_view corner) const {
  const auto cell = [](double time) {
    return std::isnan(time) ? "WRONG" : fmt::format("{:.2f}", time);
  };
  fmt::print("\n{}\n{:<20}", title, corner);
  for (const int column : columns) fmt::print(" {:>10}", column);
  fmt::print(" {:>10} {:>10}\n", "best", "time");
  for (const timed_row& row : rows) {
    fmt::print("{:<20}", row.name);
    for (const double time : row.times) fmt::print(" {:>10}", cell(time));
    fmt::print(" {:>10} {:>10}\n", columns[row.fastest()], cell(row.times[row.fastest()]));
  }
  std::fflush(stdout);
}

}  // namespace warpwright::cli::shmoo

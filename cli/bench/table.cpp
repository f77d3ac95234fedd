#include "cli/bench/table.hpp"

#include <fmt/core.h>

#include <cmath>
#include <ostream>
#include <utility>

namespace warpwright::cli::bench {
namespace {

constexpr auto columns = "{:>10} {:>6} {:>14} {:>7} {:>7}  {:<17} {:>10} {:>7} {:>6}";

std::string time_text(double seconds) {
  return seconds < 1e-3 ? fmt::format("{:.2f} us", seconds * 1e6)
                        : fmt::format("{:.3f} ms", seconds * 1e3);
}

std::string error_text(double error) { return error == 0 ? "0" : fmt::format("{:.1e}", error); }

std::string percent_text(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string rate_text(const outcome& result, double seconds) {
  if (result.work.keys > 0) return fmt::format("{:.4g} Gkeys/s", result.work.keys / seconds / 1e9);
  if (result.work.flops == 0) return fmt::format("{:.1f} GB/s", result.work.bytes / seconds / 1e9);
  const double rate = result.work.flops / seconds;
  return rate < 1e12 ? fmt::format("{:.1f} GFLOP/s", rate / 1e9)
                     : fmt::format("{:.1f} TFLOP/s", rate / 1e12);
}

std::string figures(const outcome& result, const ceilings& measured) {
  const double seconds = result.ours.time.median;
  const std::optional<double> share = result.ceiling_share(measured);
  const std::optional<score>& peer = result.peer;
  return fmt::format(
      columns, time_text(seconds), percent_text(result.ours.time.spread),
      rate_text(result, seconds), share ? percent_text(*share) : "-", error_text(result.ours.error),
      peer ? peer->name : "-", peer ? time_text(peer->time.median) : "-",
      peer ? error_text(peer->error) : "-", peer ? fmt::format("{:.2f}x", result.ratio()) : "-");
}

}  // namespace

void table::add(const row& source, const outcome& result) {
  pending_ += fmt::format("{:<{}} {}\n", source.name, name_width_,
                          result.failure.empty() ? figures(result, ceilings_) : result.failure);
  if (result.peer && !source.group.empty())
    ratios_by_group_[source.group].push_back(result.ratio());
}

bool table::ReportContext(const Context& /*context*/) {
  GetOutputStream() << fmt::format(
      "{}: {}\nMedian times. Errors are relative to the exact answer. Above 1x, ours is faster.\n\n"
      "{:<{}} {}\n",
      device_, summary(ceilings_), "row", name_width_,
      fmt::format(columns, "time", "spread", "rate", "ceiling", "error", "peer", "time", "error",
                  "ratio"));
  return true;
}

void table::ReportRuns(const std::vector<Run>& /*runs*/) {
  GetOutputStream() << std::exchange(pending_, "") << std::flush;
}

void table::Finalize() {
  if (!ratios_by_group_.empty()) GetOutputStream() << '\n';
  for (const auto& [group, ratios] : ratios_by_group_) {
    double logs = 0;
    for (const double ratio : ratios) logs += std::log(ratio);
    GetOutputStream() << fmt::format("{}: geometric mean {:.2f}x over {} rows\n", group,
                                     std::exp(logs / static_cast<double>(ratios.size())),
                                     ratios.size());
  }
}

}  // namespace warpwright::cli::bench

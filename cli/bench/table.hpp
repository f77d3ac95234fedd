#pragma once

#include <benchmark/benchmark.h>

#include <map>
#include <string>
#include <vector>

#include "cli/bench/measure.hpp"

namespace warpwright::cli::bench {

/// The console format: one line a row, ours beside the peer, and geometric means at the end.
class table final : public benchmark::BenchmarkReporter {
 public:
  table(std::string device, const ceilings& measured, std::size_t name_width)
      : device_(std::move(device)), ceilings_(measured), name_width_(name_width) {}

  /// Keeps a row's line until Google Benchmark reports the row.
  void add(const row& source, const outcome& result);

  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;
  void Finalize() override;

 private:
  std::string device_;
  const ceilings& ceilings_;
  std::size_t name_width_;
  std::string pending_;
  std::map<std::string, std::vector<double>> ratios_by_group_;
};

}  // namespace warpwright::cli::bench

// `warpwright bench`: hands the families' rows to Google Benchmark, which selects and reports them.

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "cli/bench/measure.hpp"
#include "cli/bench/peers/reduce.hpp"
#include "cli/bench/results_file.hpp"
#include "cli/bench/table.hpp"
#include "cli/bench/workload.hpp"
#include "cli/usage_error.hpp"

namespace warpwright::cli {
namespace bench {
namespace {

std::vector<row> collect_rows(const std::vector<std::string>& chosen, workload& work) {
  std::set<std::string> known;
  std::vector<row> rows;
  for (const family* each : family::all()) {
    known.insert(each->name);
    if (!chosen.empty() && std::ranges::count(chosen, each->name) == 0) continue;
    for (row& next : each->rows(work)) {
      next.name = fmt::format("{}/{}", each->name, next.name);
      rows.push_back(std::move(next));
    }
  }
  for (const std::string& name : chosen) {
    if (known.contains(name)) continue;
    throw usage_error(
        fmt::format("there is no family '{}'; choose from {}", name, fmt::join(known, ", ")));
  }
  return rows;
}

void pass_flags(std::vector<std::string> flags) {
  static std::string program = "warpwright";  // Google Benchmark keeps the pointer.
  std::vector<char*> pointers{program.data()};
  for (std::string& flag : flags) pointers.push_back(flag.data());

  auto count = static_cast<int>(pointers.size());
  benchmark::Initialize(&count, pointers.data(), [] {
    throw usage_error("a --benchmark flag has a value that is not valid");
  });
  if (count > 1) throw usage_error(fmt::format("unknown option '{}' (see --help)", pointers[1]));
}

void set_counters(benchmark::State& state, const outcome& result, const ceilings& measured) {
  const double seconds = result.ours.time.median;
  // Every row has every counter, as the CSV format needs.
  const score peer = result.peer.value_or(score{});
  state.counters = {{"spread", result.ours.time.spread},
                    {"bytes_per_second", result.work.bytes / seconds},
                    {"flops_per_second", result.work.flops / seconds},
                    {"keys_per_second", result.work.keys / seconds},
                    {"ceiling_share", result.ceiling_share(measured).value_or(0)},
                    {"error", result.ours.error},
                    {"peer_time", peer.time.median * 1e6},
                    {"peer_spread", peer.time.spread},
                    {"peer_error", peer.error},
                    {"ratio", result.ratio()}};
  state.SetLabel(peer.name);
}

class harness {
 public:
  explicit harness(const bench_arguments& arguments)
      : arguments_(arguments), work_(arguments), rows_(collect_rows(arguments.families, work_)) {}

  int run() {
    const context& ctx = work_.ctx();
    clock_ = make_meter(ctx);
    ceilings_ = measure_ceilings(ctx, *clock_);
    benchmark::AddCustomContext("warpwright_version", this_build().version);
    benchmark::AddCustomContext("device", describe(ctx));
    benchmark::AddCustomContext("read_bytes_per_second", fmt::format("{:.4g}", ceilings_.read));
    benchmark::AddCustomContext("copy_bytes_per_second", fmt::format("{:.4g}", ceilings_.copy));
    std::string title = describe(ctx);
    if constexpr (has_cuda) {
      if (work_.on_gpu()) {
        benchmark::AddCustomContext("peers", peers::cub_version());
        title += ", " + peers::cub_version();
      }
    }

    std::size_t width = 0;
    for (const row& each : rows_) width = std::max(width, each.name.size());
    table console(title, ceilings_, width);
    for (const row& each : rows_) {
      // One iteration, whose time is the median of our own samples.
      benchmark::RegisterBenchmark(
          each.name.c_str(),
          [&](benchmark::State& state) { console.add(each, run_row(each, state)); })
          ->UseManualTime()
          ->Iterations(1)
          ->Unit(benchmark::kMicrosecond);
    }
    if (benchmark::RunSpecifiedBenchmarks(to_console() ? &console : nullptr) == 0) {
      throw usage_error("no row matches these options");
    }
    return failed_ ? 1 : 0;
  }

 private:
  bool to_console() const { return arguments_.format == "console"; }

  /// On a terminal, a line that the next output replaces. Elsewhere the table's own lines show
  /// progress, and the other formats get a line a row.
  void show_progress(const row* current) {
    if (isatty(STDERR_FILENO) != 0) {
      fmt::print(stderr, "\r\033[K{}",
                 current != nullptr ? fmt::format("[{}] {}", ++started_, current->name) : "");
    } else if (current != nullptr && !to_console()) {
      fmt::print(stderr, "[{}] {}\n", ++started_, current->name);
    }
  }

  outcome run_row(const row& current, benchmark::State& state) {
    show_progress(&current);
    outcome result;
    try {
      const contest entrants = current.prepare();
      result = measure(entrants, *clock_, arguments_.trials);
      if (result.failure.empty()) {
        set_counters(state, result, ceilings_);
        // The call makes Google Benchmark's `cpu_time` the host's share of one.
        while (state.KeepRunning()) {
          entrants.ours.run();
          state.SetIterationTime(result.ours.time.median);
        }
        work_.ctx().synchronize();
      }
    } catch (const std::exception& cause) {
      result.failure = fmt::format("FAILED: {}", cause.what());
    }
    show_progress(nullptr);
    if (!result.failure.empty()) {
      failed_ = true;
      state.SkipWithError(result.failure.c_str());
    }
    return result;
  }

  const bench_arguments& arguments_;
  workload work_;
  std::vector<row> rows_;
  std::unique_ptr<meter> clock_;
  ceilings ceilings_;
  int started_ = 0;
  bool failed_ = false;
};

}  // namespace
}  // namespace bench

int run_bench(const bench_arguments& arguments) {
  std::vector<std::string> flags = arguments.benchmark_flags;
  flags.push_back("--benchmark_format=" + arguments.format);
  const bench::results_file results(flags);
  bench::pass_flags(flags);
  const int status = bench::harness(arguments).run();
  results.save();
  return status;
}

}  // namespace warpwright::cli

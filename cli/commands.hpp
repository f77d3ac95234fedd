#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <warpwright/reduce.hpp>

// Each command returns the exit status, or throws.

namespace warpwright::cli {

/// With no `device`, every device.
int info(const std::string& device);

/// What `run` can do: a reduction, or without one `cumsum`.
struct run_operation {
  std::optional<op> reduction;
};

inline std::string_view name(run_operation operation) {
  return operation.reduction ? name(*operation.reduction) : "cumsum";
}

struct run_arguments {
  std::string device;
  run_operation operation;
  std::string input;
  std::optional<std::string> output;
  std::optional<dtype> type;
  std::optional<std::int64_t> ddof;
  std::optional<int> axis;
  std::optional<std::string> offsets;
  std::optional<long double> fill;
  bool exclusive = false;
};

int run(const run_arguments& arguments);

struct bench_arguments {
  std::string device;
  std::vector<std::string> families;
  std::optional<std::int64_t> size;
  std::optional<int> trials;
  std::optional<dtype> type;
  std::optional<std::string> input;
  bool full = false;
  std::string format = "console";
  /// Google Benchmark's other flags.
  std::vector<std::string> benchmark_flags;
};

int run_bench(const bench_arguments& arguments);

}  // namespace warpwright::cli

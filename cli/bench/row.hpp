#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

// What a benchmark file gives the harness: a family of rows.

namespace warpwright::cli::bench {

struct verdict {
  bool right = false;
  /// Relative, against the reference.
  double error = 0;
};

/// One way to compute a row's result.
struct contender {
  std::string name;
  /// Everything that a user's call does. On a GPU it only puts work on the stream.
  std::function<void()> run;
  /// Fills the output with bits that are not the answer.
  std::function<void()> poison;
  /// Compares the output with the reference.
  std::function<verdict()> check;
};

/// What one call gets through, from which its rate follows.
struct work_amount {
  /// Each input read once and each output written once.
  double bytes = 0;
  /// If set, the row's rate is in FLOP/s and not bytes.
  double flops = 0;
  /// If set, it is in keys a second.
  double keys = 0;
  /// It writes as much as it reads, so its ceiling is a copy's and not a read's.
  bool copies = false;
};

/// A row with its data in place. The contenders' functions keep that data alive.
struct contest {
  contender ours;
  std::optional<contender> peer;
  work_amount work;
  /// The peer runs on the CPU, whatever the device, and so needs the CPU's clock.
  bool peer_on_cpu = false;
  /// Calls back to back would take a GPU to its power limit.
  bool runs_hot = false;
};

struct row {
  /// Within the family; the harness puts the family's name in front.
  std::string name;
  /// Called only if the row is to run.
  std::function<contest()> prepare;
  /// Rows with the same group get a geometric mean of their ratios under the table.
  std::string group = {};
};

class workload;

/// Declare one of these in a file under `cli/bench/cases/`, and its rows join `warpwright bench`.
/// Several files may add to one family.
struct family {
  using row_maker = std::vector<row> (*)(workload& work);

  family(const char* family_name, row_maker maker) noexcept : name(family_name), rows(maker) {
    all().push_back(this);
  }

  static std::vector<const family*>& all() {
    static std::vector<const family*> families;
    return families;
  }

  const char* name;
  row_maker rows;
};

}  // namespace warpwright::cli::bench

#pragma once

#include <optional>
#include <string>

#include "cli/bench/meter.hpp"
#include "cli/bench/row.hpp"

namespace warpwright::cli::bench {

struct score {
  std::string name;
  timing time;
  double error = 0;
};

struct outcome {
  /// If not empty, why the row has no time.
  std::string failure;
  score ours;
  std::optional<score> peer;
  work_amount work;

  /// Of the memory's speed. A row that counts FLOP has none, as no arithmetic peak is measured.
  std::optional<double> ceiling_share(const ceilings& measured) const {
    if (work.flops > 0) return std::nullopt;
    return work.bytes / ours.time.median / (work.copies ? measured.copy : measured.read);
  }

  /// Above 1 where ours is faster; 0 with no peer.
  double ratio() const { return peer ? peer->time.median / ours.time.median : 0; }
};

/// Verifies both contenders, times them if ours is right, and verifies ours once more.
outcome measure(const contest& entrants, meter& clock, std::optional<int> trials);

}  // namespace warpwright::cli::bench

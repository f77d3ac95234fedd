#include "cli/bench/measure.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace warpwright::cli::bench {
namespace {

verdict verify(const contender& entrant) {
  entrant.poison();
  entrant.run();
  return entrant.check();
}

outcome wrong(const verdict& seen) {
  outcome result;
  result.failure = fmt::format("WRONG RESULT (relative error {:.1e})", seen.error);
  return result;
}

/// Enough samples to fill a quarter of a second, within reason.
int default_trials(double seconds) {
  return static_cast<int>(std::clamp(0.25 / seconds, 11.0, 101.0));
}

}  // namespace

outcome measure(const contest& entrants, meter& clock, std::optional<int> trials) {
  const verdict first = verify(entrants.ours);
  if (!first.right) return wrong(first);

  std::vector calls{entrants.ours.run};
  if (entrants.peer) calls.push_back(entrants.peer->run);
  const std::vector<timing> timings =
      time_in_turn(clock, calls, trials ? *trials : default_trials(clock.seconds(calls[0])));
  if (const verdict again = verify(entrants.ours); !again.right) return wrong(again);

  outcome result;
  result.ours = {entrants.ours.name, timings[0], first.error};
  if (entrants.peer) result.peer = {entrants.peer->name, timings[1], verify(*entrants.peer).error};
  result.bytes = entrants.bytes;
  result.flops = entrants.flops;
  result.copies = entrants.copies;
  return result;
}

}  // namespace warpwright::cli::bench

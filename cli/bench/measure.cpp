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

/// Enough samples to fill a quarter of a second for each call on average, within reason.
int default_trials(meter& clock, const std::vector<std::function<void()>>& calls) {
  double seconds = 0;
  for (const auto& call : calls) seconds += clock.seconds(call) / static_cast<double>(calls.size());
  return seconds > 0.05 ? 5 : static_cast<int>(std::clamp(0.25 / seconds, 11.0, 101.0));
}

std::vector<timing> time_all(meter& clock, const std::vector<std::function<void()>>& calls,
                             std::optional<int> trials, bool rests = false) {
  return time_in_turn(clock, calls, trials ? *trials : default_trials(clock, calls), rests);
}

}  // namespace

outcome measure(const contest& entrants, meter& clock, std::optional<int> trials) {
  const verdict first = verify(entrants.ours);
  if (!first.right) return wrong(first);
  // Before the timing, which would otherwise take the peer's slow first call for its usual one.
  const double peer_error = entrants.peer ? verify(*entrants.peer).error : 0;

  std::vector calls{entrants.ours.run};
  if (entrants.peer && !entrants.peer_on_cpu) calls.push_back(entrants.peer->run);
  std::vector<timing> timings = time_all(clock, calls, trials, entrants.runs_hot);
  if (entrants.peer && entrants.peer_on_cpu)
    timings.push_back(time_all(*make_cpu_meter(context::cpu()), {entrants.peer->run}, trials)[0]);
  if (const verdict again = verify(entrants.ours); !again.right) return wrong(again);

  outcome result;
  result.ours = {entrants.ours.name, timings[0], first.error};
  if (entrants.peer) result.peer = {entrants.peer->name, timings[1], peer_error};
  result.work = entrants.work;
  return result;
}

}  // namespace warpwright::cli::bench

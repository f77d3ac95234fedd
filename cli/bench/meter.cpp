#include "cli/bench/meter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "cli/device.hpp"

namespace warpwright::cli::bench {

std::unique_ptr<meter> make_meter(const context& ctx) {
  if constexpr (has_cuda) {
    if (ctx.kind() == device_kind::cuda) return make_gpu_meter(ctx);
  }
  return make_cpu_meter(ctx);
}

std::vector<timing> time_in_turn(meter& clock, std::span<const std::function<void()>> calls,
                                 int trials, bool rests) {
  constexpr int warm_ups = 2;
  // A card slows some 40 ms after it reaches its power limit. That is early in a series of long
  // calls, but midway through one of short calls, whose median would fall on either side by chance.
  // Busy a quarter of the time, it stays under the limit.
  constexpr double short_call_seconds = 1e-3;
  constexpr double rest_factor = 3;
  std::vector<std::vector<double>> samples(calls.size());
  const auto take_sample = [&](std::size_t i, bool counts) {
    const double seconds = clock.seconds(calls[i]);
    if (counts) samples[i].push_back(seconds);
    if (rests && seconds < short_call_seconds)
      std::this_thread::sleep_for(std::chrono::duration<double>(rest_factor * seconds));
  };
  if (clock.times_in_runs()) {
    // A core that has idled takes some milliseconds to come back to its full speed.
    constexpr double warm_up_seconds = 0.02;
    constexpr int runs = 2;
    for (int run = 0; run < runs; ++run) {
      for (std::size_t i = 0; i < calls.size(); ++i) {
        clock.settle();
        for (double spent = 0; spent < warm_up_seconds;) spent += clock.seconds(calls[i]);
        for (int trial = 0; trial < (trials + run) / runs; ++trial) take_sample(i, true);
      }
    }
  } else {
    for (int trial = -warm_ups; trial < trials; ++trial) {
      for (std::size_t i = 0; i < calls.size(); ++i) take_sample(i, trial >= 0);
    }
  }

  std::vector<timing> timings;
  for (std::vector<double>& sorted : samples) {
    std::ranges::sort(sorted);
    const std::size_t last = sorted.size() - 1;
    const double median = (sorted[last / 2] + sorted[last - (last / 2)]) / 2;
    timings.push_back({median, (sorted[last - (last / 4)] - sorted[last / 4]) / median});
  }
  return timings;
}

ceilings measure_ceilings(const context& ctx, meter& clock) {
  const buffer from(ctx, clock.probe_bytes());
  const buffer to(ctx, clock.probe_bytes());
  clock.fill_randomly(from);
  const std::array<std::function<void()>, 2> calls{[&] { clock.read(from); },
                                                   [&] { clock.copy(from, to); }};
  const std::vector<timing> timings = time_in_turn(clock, calls, 9);
  const auto bytes = static_cast<double>(from.bytes());
  return {.read = bytes / timings[0].median, .copy = 2 * bytes / timings[1].median};
}

std::string summary(const ceilings& measured) {
  return fmt::format("read {:.1f} GB/s, copy {:.1f} GB/s", measured.read / 1e9,
                     measured.copy / 1e9);
}

}  // namespace warpwright::cli::bench

// `warpwright tune`: tries each choice of each setting in turn, and keeps what is clearly faster.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "cli/bench/meter.hpp"
#include "cli/commands.hpp"
#include "cli/device.hpp"
#include "cli/replace_file.hpp"
#include "cli/tune/suite.hpp"
#include "cli/usage_error.hpp"

namespace warpwright::cli {
namespace tune {
namespace {

/// A geometric mean of medians repeats to about half of this.
constexpr double least_gain = 1.005;

std::string_view family_of(const tuning_setting& setting) {
  return setting.name.substr(0, setting.name.find('.'));
}

std::vector<std::string_view> chosen_families(const std::vector<std::string>& names) {
  std::vector<std::string_view> all;
  for (const tuning_setting& setting : tuning_settings()) {
    if (all.empty() || all.back() != family_of(setting)) all.push_back(family_of(setting));
  }
  for (const std::string& each : names) {
    if (std::ranges::count(all, each) == 0)
      throw usage_error(
          fmt::format("'{}' has no settings to tune; choose from {}", each, fmt::join(all, ", ")));
  }
  std::erase_if(all, [&](std::string_view each) {
    return !names.empty() && std::ranges::count(names, each) == 0;
  });
  return all;
}

/// What the file holds already, so that tuning one family keeps the others.
tuning starting_point(const std::filesystem::path& path, const context& ctx) {
  const std::string gpu = gpu_of(ctx).name;
  if (!std::filesystem::is_regular_file(path) || std::filesystem::is_empty(path))
    return tuning(gpu);
  tuning old = tuning::load(path);
  if (old.gpu() != gpu) {
    throw usage_error(fmt::format("{} is for '{}', and this is '{}'; name another file with -o",
                                  path.string(), old.gpu(), gpu));
  }
  return old;
}

class search {
 public:
  search(const context& ctx, std::string_view family, bench::meter& clock)
      : device_(ctx.device()), suite_(ctx, family), clock_(clock) {}

  /// The gain that the setting's new value brings, or 1 if it keeps the old.
  double improve(tuning& best, const tuning_setting& setting) {
    std::vector<int> values{best.get(setting.name)};
    std::ranges::remove_copy(setting.choices, std::back_inserter(values), values.front());
    const std::vector<double> gains = gains_of(best, setting.name, values, 7);
    const auto leader = std::ranges::max_element(gains);
    if (*leader < least_gain) return 1;

    // The best of several is the luckiest too, so it must win again.
    values = {values.front(), values[leader - gains.begin()]};
    const double gain = gains_of(best, setting.name, values, 31).back();
    if (gain < least_gain) return 1;
    check_bits(with(best, setting.name, values[0]), with(best, setting.name, values[1]),
               setting.name);
    best.set(setting.name, values[1]);
    return gain;
  }

 private:
  context with(tuning tuned, std::string_view setting, int value) const {
    tuned.set(setting, value);
    return context::cuda({.device = device_, .tuning = tuned});
  }

  /// For each value, the geometric mean of its speed against the first's.
  std::vector<double> gains_of(const tuning& base, std::string_view setting,
                               const std::vector<int>& values, int trials) {
    std::vector<double> gains(values.size(), 1);
    for (const probe& each : suite_.probes()) {
      std::vector<std::function<void()>> calls;
      calls.reserve(values.size());
      for (const int value : values)
        calls.emplace_back([&each, ctx = with(base, setting, value)] { each.run(ctx); });
      const std::vector<bench::timing> timings = time_in_turn(clock_, calls, trials);
      for (std::size_t i = 0; i < values.size(); ++i)
        gains[i] *= std::pow(timings[0].median / timings[i].median,
                             1.0 / static_cast<double>(suite_.probes().size()));
    }
    return gains;
  }

  void check_bits(const context& before, const context& after, std::string_view setting) const {
    for (const probe& each : suite_.probes()) {
      const auto result_on = [&](const context& ctx) {
        std::vector<std::byte> bytes(each.bytes, std::byte{0xff});
        suite_.output().upload(bytes.data(), bytes.size());
        each.run(ctx);
        suite_.output().download(bytes.data(), bytes.size());
        return bytes;
      };
      if (result_on(before) != result_on(after))
        throw std::runtime_error(
            fmt::format("{} changed a result's bits, so nothing was saved", setting));
    }
  }

  int device_;
  suite suite_;
  bench::meter& clock_;
};

}  // namespace
}  // namespace tune

int run_tune(const tune_arguments& arguments) {
  check_replaceable(arguments.output);
  const std::vector<std::string_view> families = tune::chosen_families(arguments.families);
  unsetenv("WARPWRIGHT_TUNING");  // It may name the very file that is to be made.
  const context ctx = open_device(arguments.device);
  if (ctx.kind() != device_kind::cuda)
    throw usage_error("tune needs a GPU; the CPU has no settings");
  tuning best = tune::starting_point(arguments.output, ctx);
  const auto clock = bench::make_meter(ctx);
  const auto total = std::ranges::count_if(tuning_settings(), [&](const tuning_setting& each) {
    return std::ranges::count(families, tune::family_of(each)) > 0;
  });

  fmt::print("{}\n", describe(ctx));
  int done = 0;
  for (const std::string_view family : families) {
    tune::search searching(ctx, family, *clock);
    for (const tuning_setting& setting : tuning_settings()) {
      if (tune::family_of(setting) != family) continue;
      const int old = best.get(setting.name);
      fmt::print("[{:2}/{}] {:<28} {:>6}", ++done, total, setting.name, old);
      std::fflush(stdout);
      const double gain = searching.improve(best, setting);
      fmt::print("{}\n", gain > 1 ? fmt::format(" -> {}, {:.1f}% faster", best.get(setting.name),
                                                100 * (gain - 1))
                                  : " stays");
    }
  }
  const std::string json = best.json();
  replace_file(arguments.output, {std::as_bytes(std::span(json))});
  fmt::print("Wrote {}. Set WARPWRIGHT_TUNING to its path to use it.\n",
             printable(arguments.output));
  return 0;
}

}  // namespace warpwright::cli

#include <warpwright/tuning.hpp>

#include <algorithm>

#include "core/text.hpp"
#include "core/tuning_file.hpp"

namespace warpwright {
namespace {

using detail::launch_tables;

/// Calls `visit(name, field, built-in value, choices)` on every setting. The built-in values are
/// the values that `warpwright tune` keeps on an H200. Users' files hold names and values, so any
/// name or value that is removed must go into `retired_settings`.
template <class Tables, class Visit>
constexpr void for_each_setting(Tables& tables, Visit visit) {
  const auto each = [&](std::string_view name, auto& field, int built_in,
                        std::initializer_list<int> choices) {
    visit(name, field, built_in, choices);
  };
  auto& [reduce, segmented, indexed, scan, sort, gemm] = tables;
  each("reduce.single_block_tiles", reduce.single_block_tiles, 32, {0, 8, 16, 32});
  each("reduce.small_threads", reduce.small_threads, 256, {128, 256, 512});
  each("reduce.threads", reduce.threads, 512, {256, 384, 512, 768, 1024});
  each("reduce.waves", reduce.waves, 1, {1, 2, 4});

  each("segmented.tile_bytes", segmented.tile_bytes, 4096, {2048, 4096});
  each("segmented.least_tile_items", segmented.least_tile_items, 256, {64, 128, 256, 512});
  each("segmented.waves", segmented.waves, 4, {1, 2, 4, 16});
  each("segmented.ragged_waves", segmented.ragged_waves, 1, {1, 2});

  each("indexed.partition_bits", indexed.partition_bits, 22, {0, 20, 21, 22, 23, 24, 25});

  each("scan.prefetch_percent", scan.prefetch_percent, 20, {0, 5, 10, 15, 20, 25, 30});

  each("sort.tile_bytes", sort.tile_bytes, 65536, {32768, 65536});
  each("sort.enough_tiles", sort.enough_tiles, 128, {64, 128, 256, 512});
  each("sort.fan_out", sort.fan_out, 512, {8, 128, 256, 512});
  each("sort.bucket_percent", sort.bucket_percent, 68, {50, 60, 68, 180});

  each("gemm.stage_cycles", gemm.stage_cycles, 160, {100, 160, 240});
  each("gemm.line_received", gemm.line_received, 145, {100, 145, 200});
  each("gemm.line_from_l2", gemm.line_from_l2, 100, {60, 100, 150, 220});
  each("gemm.tile_cycles", gemm.tile_cycles, 270, {100, 270, 600});
  each("gemm.patch_cycles", gemm.patch_cycles, 160, {80, 160, 320});
  each("gemm.cluster_cycles", gemm.cluster_cycles, 330, {100, 330, 1000});
  each("gemm.f32_medium_speed", gemm.f32_medium_speed, 93, {75, 93, 110});
  each("gemm.f32_small_speed", gemm.f32_small_speed, 60, {40, 60, 80});
  each("gemm.f64_small_speed", gemm.f64_small_speed, 55, {35, 55, 80, 110});
  each("gemm.mma_small_speed", gemm.mma_small_speed, 70, {50, 70, 90, 110});
}

template <class Tables, class Visit>
void with_setting(Tables& tables, std::string_view wanted, Visit visit) {
  bool found = false;
  for_each_setting(tables, [&](std::string_view name, auto& field, int, const auto& choices) {
    if (name == wanted) visit(field, choices);
    found |= name == wanted;
  });
  if (!found) throw argument_error("tuning", detail::text("there is no setting '", wanted, "'"));
}

}  // namespace

std::span<const detail::retired_setting> detail::retired_settings() {
  static constexpr retired_setting retired[] = {
      {"segmented.lane_bytes", {}}, {"segmented.batch_bytes", {}}, {"segmented.piece_bytes", {}},
      {"segmented.few_waves", {}},  {"segmented.many_waves", {}},  {"sort.narrow_split_bits", {}},
      {"sort.split_bits", {}}};
  return retired;
}

const launch_tables& detail::built_in_tables() {
  static constexpr launch_tables tables = [] {
    launch_tables made{};
    for_each_setting(made, [](auto, int& field, int built_in, auto) { field = built_in; });
    return made;
  }();
  return tables;
}

std::span<const tuning_setting> tuning_settings() {
  static const std::vector<tuning_setting> settings = [] {
    std::vector<tuning_setting> made;
    for_each_setting(detail::built_in_tables(),
                     [&](auto name, int, int, auto choices) { made.push_back({name, choices}); });
    return made;
  }();
  return settings;
}

tuning::tuning(std::string gpu) : gpu_(std::move(gpu)), tables_(detail::built_in_tables()) {}

int tuning::get(std::string_view setting) const {
  int value = 0;
  with_setting(tables_, setting, [&](int field, auto) { value = field; });
  return value;
}

void tuning::set(std::string_view setting, int value) {
  with_setting(tables_, setting, [&](int& field, auto choices) {
    if (std::ranges::count(choices, value) == 0) {
      std::string listed;
      for (const int each : choices) listed += detail::text(listed.empty() ? "" : ", ", each);
      throw argument_error("tuning",
                           detail::text(setting, " is ", value, "; it must be one of ", listed));
    }
    field = value;
  });
}

}  // namespace warpwright

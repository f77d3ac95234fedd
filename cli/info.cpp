#include <fmt/format.h>

#include "cli/bench/meter.hpp"
#include "cli/bench/peers/reduce.hpp"
#include "cli/commands.hpp"
#include "cli/device.hpp"

namespace warpwright::cli {
namespace {

void print_device(const context& ctx) {
  fmt::print("\n{}\n", describe(ctx));
  if (ctx.kind() == device_kind::cuda) {
    const gpu_info gpu = gpu_of(ctx);
    fmt::print("  compute capability {}.{}, {} multiprocessors, {} MiB of memory, {} MiB of L2\n",
               gpu.compute_capability / 10, gpu.compute_capability % 10, gpu.multiprocessors,
               gpu.memory_bytes >> 20, gpu.l2_bytes >> 20);
  }
  fmt::print("  measured: {}\n",
             bench::summary(bench::measure_ceilings(ctx, *bench::make_meter(ctx))));
}

}  // namespace

int info(const std::string& device) {
  std::vector<context> devices{open_device(device.empty() ? "cpu" : device)};
  if (device.empty()) {
    for (const gpu_info& gpu : gpus()) devices.push_back(context::cuda({.device = gpu.index}));
  }

  const build_info build = this_build();
  fmt::print("warpwright {}\n", build.version);
  fmt::print("  CPU code: {}\n", fmt::join(build.cpu_targets, ", "));
  if constexpr (has_cuda) {
    fmt::print("  GPU code: {}\n  GPU peer: {}\n", build.cuda_architectures, peers::cub_version());
  } else {
    fmt::print("  GPU code: none (built without CUDA)\n");
  }
  for (const context& ctx : devices) print_device(ctx);
  if (gpus().empty()) fmt::print("\nno GPU found\n");
  return 0;
}

}  // namespace warpwright::cli

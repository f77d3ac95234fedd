#include "cli/device.hpp"

#include <charconv>

#include "cli/usage_error.hpp"

namespace warpwright::cli {

context open_device(std::string_view choice) {
  if (choice == "cpu") return context::cpu();
  if (choice.empty()) {
    const auto found = gpus();
    return found.empty() ? context::cpu() : context::cuda({.device = found.front().index});
  }
  int index = choice == "cuda" ? 0 : -1;
  if (choice.starts_with("cuda:")) {
    const char* end = choice.data() + choice.size();
    if (std::from_chars(choice.data() + 5, end, index).ptr != end) index = -1;
  }
  if (index < 0)
    throw usage_error(fmt::format("--device is '{}'; it must be cpu, cuda or cuda:N", choice));
  try {
    return context::cuda({.device = index});
  } catch (const device_error& cause) {
    throw usage_error(fmt::format("--device {}: {}", choice, cause.what()));
  }
}

std::string describe(const context& ctx) {
  if (ctx.kind() == device_kind::cuda) {
    for (const gpu_info& gpu : gpus()) {
      if (gpu.index == ctx.device()) return fmt::format("cuda:{} ({})", gpu.index, gpu.name);
    }
  }
  return fmt::format("cpu ({} thread{}, {})", ctx.threads(), ctx.threads() == 1 ? "" : "s",
                     this_build().cpu_target);
}

resident_array::resident_array(const context& ctx, const reference::dense_array& items)
    : view_(items.view()) {
  if (ctx.kind() == device_kind::cpu) return;
  const buffer& copy = copy_.emplace(ctx, items.bytes().size());
  copy.upload(items.bytes().data(), items.bytes().size());
  view_ = copy.view(items.type(), items.count());
}

}  // namespace warpwright::cli

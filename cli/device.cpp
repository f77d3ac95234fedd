#include "cli/device.hpp"

#include <algorithm>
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
  const char* end = choice.data() + choice.size();
  const int skipped = choice.starts_with("cuda:") ? 5 : 0;
  if (index < 0 && std::from_chars(choice.data() + skipped, end, index).ptr != end) index = -1;
  if (index < 0)
    throw usage_error(fmt::format("--device is '{}'; it must be cpu, cuda, cuda:N or N", choice));
  try {
    return context::cuda({.device = index});
  } catch (const device_error& cause) {
    throw usage_error(fmt::format("--device {}: {}", choice, cause.what()));
  }
}

gpu_info gpu_of(const context& ctx) {
  const std::vector<gpu_info> all = gpus();
  return *std::ranges::find(all, ctx.device(), &gpu_info::index);
}

std::string describe(const context& ctx) {
  if (ctx.kind() == device_kind::cuda)
    return fmt::format("cuda:{} ({})", ctx.device(), gpu_of(ctx).name);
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

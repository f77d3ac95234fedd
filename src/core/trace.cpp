#include <warpwright/trace.hpp>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include <warpwright/detail/core/trace.hpp>

#include "core/backend.hpp"
#include "core/text.hpp"

#if WARPWRIGHT_WITH_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

namespace warpwright {
namespace {

/// Collects the routes of this thread's operations while it lives. Recorders may nest.
struct route_recorder {
  static inline thread_local route_recorder* innermost = nullptr;
  route_recorder* outer = std::exchange(innermost, this);
  std::vector<std::string> lines;

  route_recorder() = default;
  route_recorder(const route_recorder&) = delete;
  route_recorder& operator=(const route_recorder&) = delete;
  ~route_recorder() { innermost = outer; }
};

bool prints_routes() {
  static const bool wanted = [] {
    const char* value = std::getenv("WARPWRIGHT_TRACE");  // NOLINT(concurrency-mt-unsafe)
    return value != nullptr && *value != '\0' && std::string_view(value) != "0";
  }();
  return wanted;
}

#if WARPWRIGHT_WITH_CUDA
nvtxDomainHandle_t nvtx_domain() {
  static nvtxDomainHandle_t domain = nvtxDomainCreateA("warpwright");
  return domain;
}
#endif

}  // namespace

detail::profiler_range::profiler_range([[maybe_unused]] std::string_view operation) {
#if WARPWRIGHT_WITH_CUDA
  nvtxEventAttributes_t range{};
  range.version = NVTX_VERSION;
  range.size = sizeof(range);
  range.messageType = NVTX_MESSAGE_TYPE_ASCII;
  range.message.ascii = operation.data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
  nvtxDomainRangePushEx(nvtx_domain(), &range);
#endif
}

detail::profiler_range::~profiler_range() {
#if WARPWRIGHT_WITH_CUDA
  nvtxDomainRangePop(nvtx_domain());
#endif
}

void detail::trace_route(const context& ctx, std::string_view operation,
                         std::initializer_list<std::string_view> steps) {
  if ((route_recorder::innermost == nullptr && !prints_routes()) || ctx.state().measured_bytes)
    return;
  std::string line = text(operation, ctx.kind() == device_kind::cuda ? " on gpu" : " on cpu");
  std::string_view separator = ": ";
  for (const std::string_view step : steps) {
    if (!step.empty()) line.append(std::exchange(separator, " + ")).append(step);
  }
  // One write for each line keeps the lines of different threads apart.
  if (prints_routes())
    static_cast<void>(std::fputs(text("warpwright: ", line, "\n").c_str(), stderr));
  for (route_recorder* each = route_recorder::innermost; each != nullptr; each = each->outer)
    each->lines.push_back(line);
}

std::vector<std::string> routes_of(const std::function<void()>& calls) {
  route_recorder recorder;
  calls();
  return std::move(recorder.lines);
}

}  // namespace warpwright

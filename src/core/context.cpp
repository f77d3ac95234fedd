#include <warpwright/context.hpp>

#include "core/backend.hpp"
#include "core/cpu/thread_limit.hpp"

namespace warpwright {
namespace {

context with_scratch(std::shared_ptr<detail::context_state> state,
                     const std::optional<scratch_buffer>& scratch) {
  if (scratch && scratch->bytes > 0 &&
      (scratch->data == nullptr || !state->backend->reaches(scratch->data))) {
    throw argument_error("context", "scratch does not point to memory of this device");
  }
  state->callers_scratch = scratch;
  return context(std::move(state));
}

}  // namespace

context context::cpu(const cpu_options& options) {
  auto state = std::make_shared<detail::context_state>();
  detail::open_cpu(*state, options);
  return with_scratch(std::move(state), options.scratch);
}

context context::cuda(const cuda_options& options) {
  if constexpr (detail::with_cuda) {
    auto state = std::make_shared<detail::context_state>();
    detail::open_cuda(*state, options);
    return with_scratch(std::move(state), options.scratch);
  } else {
    throw device_error("context", "no GPU is available: the library was built without CUDA");
  }
}

device_kind context::kind() const { return state_->place.kind; }
int context::device() const { return state_->place.device; }
cuda_stream context::stream() const { return state_->place.stream; }

int context::threads() const {
  const detail::placement& place = state_->place;
  return place.follows_limit && place.threads == 0 ? detail::current_thread_limit().threads
                                                   : place.threads;
}

bool context::capturing() const { return state_->backend->capturing(); }

const detail::launch_tables& detail::tables_of(const context& ctx) {
  return ctx.state().place.tables;
}

void context::synchronize() const {
  detail::check_can_wait(*this, "synchronize");
  state_->backend->synchronize();
  state_->backend->report_fault("synchronize");
}

void release_memory() {
  if constexpr (detail::with_cuda) detail::release_gpu_memory();
}

void detail::check_can_wait(const context& ctx, std::string_view operation) {
  if (ctx.capturing()) {
    throw argument_error(operation, "this call waits, and the stream is being captured in a graph");
  }
}

}  // namespace warpwright

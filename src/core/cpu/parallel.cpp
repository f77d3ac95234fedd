#include <algorithm>
#include <atomic>
#include <exception>

#include <warpwright/detail/core/host_fold.hpp>

#include "core/backend.hpp"
#include "core/cpu/float_environment.hpp"
#include "core/cpu/team.hpp"

namespace warpwright::detail {

void parallel_for(const context& ctx, int count, const std::function<void(int)>& task) {
  const placement& place = ctx.state().place;
  if (count <= 1 || place.threads == 1) {
    const default_float_environment environment;
    for (int index = 0; index < count; ++index) task(index);
    return;
  }

  const thread_limit limit = current_thread_limit();
  int threads = place.threads > 0 ? std::min(place.threads, count) : count;
  if (place.follows_limit) threads = std::min(threads, limit.threads);

  std::atomic<int> next = 0;
  std::atomic_flag failed;
  std::exception_ptr failure;
  // Guided self-scheduling: long stretches first, which stream well, and short ones to end evenly.
  const auto take_tasks = [&] {
    const default_float_environment environment;
    try {
      for (int first = next; first < count; first = next) {
        const int end = first + std::max((count - first) / (2 * threads), 1);
        if (!next.compare_exchange_weak(first, end)) continue;
        for (int index = first; index < end; ++index) task(index);
      }
    } catch (...) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  };
  run_with_helpers(threads - 1, limit.cpus, std::ref(take_tasks));
  if (failure) std::rethrow_exception(failure);
}

}  // namespace warpwright::detail

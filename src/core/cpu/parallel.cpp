#include <omp.h>
#include <pthread.h>

#include <cfenv>
#include <exception>

#include <warpwright/detail/host_fold.hpp>

namespace warpwright::detail {
namespace {

/// A program built with -ffast-math flushes subnormals, and any program may change the rounding
/// mode. Neither may change a result.
class default_float_environment {
 public:
  default_float_environment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  default_float_environment(const default_float_environment&) = delete;
  default_float_environment& operator=(const default_float_environment&) = delete;
  ~default_float_environment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

}  // namespace

void parallel_for(const context& ctx, int count, const std::function<void(int)>& task) {
  if (count == 1 || ctx.threads() == 1) {
    const default_float_environment environment;
    for (int index = 0; index < count; ++index) task(index);
    return;
  }

  // A forked child has none of OpenMP's threads, and would wait for them for ever.
  [[maybe_unused]] static const int stops_threads_at_fork =
      pthread_atfork([] { omp_pause_resource_all(omp_pause_hard); }, nullptr, nullptr);
  std::exception_ptr failure;
#pragma omp parallel num_threads(ctx.threads())
  {
    const default_float_environment environment;
#pragma omp for schedule(guided) nowait
    for (int index = 0; index < count; ++index) {
      try {
        task(index);
      } catch (...) {
#pragma omp critical(warpwright_failure)
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace warpwright::detail

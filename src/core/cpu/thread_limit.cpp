// The library links no OpenMP runtime, since a second one in a process would clash with the first.
// It asks whichever runtime the program has loaded, and never starts that runtime's threads.

#include "core/cpu/thread_limit.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <vector>

namespace warpwright::detail {
namespace {

/// The queries of an OpenMP 4.5 runtime. All are null if the process has none.
struct openmp_runtime {
  int (*max_threads)() = nullptr;
  int (*thread_limit)() = nullptr;
  int (*in_parallel)() = nullptr;
  int (*places)() = nullptr;
  int (*place_cpu_count)(int) = nullptr;
  void (*place_cpus)(int, int*) = nullptr;

  static openmp_runtime in(void* library) {
    openmp_runtime found;
    const auto look_up = [library]<class Function>(Function*& function, const char* name) {
      function = reinterpret_cast<Function*>(dlsym(library, name));
      return function != nullptr;
    };
    const bool complete = look_up(found.max_threads, "omp_get_max_threads") &&
                          look_up(found.thread_limit, "omp_get_thread_limit") &&
                          look_up(found.in_parallel, "omp_in_parallel") &&
                          look_up(found.places, "omp_get_num_places") &&
                          look_up(found.place_cpu_count, "omp_get_place_num_procs") &&
                          look_up(found.place_cpus, "omp_get_place_proc_ids");
    return complete ? found : openmp_runtime{};
  }
};

/// glibc does not release the lock of `dl_iterate_phdr` in a forked child, so a fork waits on this
/// mutex until our call of `dl_iterate_phdr` has finished.
std::mutex listing_libraries;
[[maybe_unused]] const int fork_waits_for_listing =
    pthread_atfork([] { listing_libraries.lock(); }, [] { listing_libraries.unlock(); },
                   [] { listing_libraries.unlock(); });

/// A search of the loaded libraries, which stops at once if no library has been loaded or unloaded
/// since the last search.
struct library_search {
  unsigned long long changes;
  bool changed = false;
  const char* runtime_path = nullptr;

  static int visit(dl_phdr_info* library, std::size_t /*size*/, void* self) {
    auto& search = *static_cast<library_search*>(self);
    const unsigned long long changes = library->dlpi_adds + library->dlpi_subs;
    if (!search.changed && changes == search.changes) return 1;
    search.changed = true;
    search.changes = changes;
    const std::string_view path = library->dlpi_name;
    const std::string_view file = path.substr(path.rfind('/') + 1);
    for (const std::string_view name : {"libgomp", "libomp.", "libomp-", "libiomp"}) {
      if (file.starts_with(name)) search.runtime_path = library->dlpi_name;
    }
    return search.runtime_path != nullptr ? 1 : 0;
  }
};

/// The runtime that the program's own calls would reach, or else the first that an extension module
/// has loaded for itself.
const openmp_runtime& loaded_runtime() {
  thread_local openmp_runtime runtime;
  thread_local unsigned long long changes_seen = 0;
  library_search search{changes_seen};
  {
    const std::scoped_lock lock(listing_libraries);
    dl_iterate_phdr(library_search::visit, &search);
  }
  if (!search.changed) return runtime;
  changes_seen = search.changes;
  runtime = openmp_runtime::in(RTLD_DEFAULT);
  if (runtime.max_threads != nullptr || search.runtime_path == nullptr) return runtime;
  if (void* library = dlopen(search.runtime_path, RTLD_LAZY | RTLD_NOLOAD)) {
    runtime = openmp_runtime::in(library);
    dlclose(library);
  }
  return runtime;
}

/// `OMP_NUM_THREADS`, read once as OpenMP reads it: when the library is loaded.
const int threads_from_environment = [] {
  const char* text = std::getenv("OMP_NUM_THREADS");
  return text == nullptr
             ? 0
             : static_cast<int>(std::clamp(std::strtol(text, nullptr, 10), 0L, long{INT_MAX}));
}();

/// With `OMP_PROC_BIND` or `OMP_PLACES`, OpenMP binds the calling thread to its first place, but
/// intends parallel work to use all the places.
void add_places(const openmp_runtime& runtime, cpu_mask& mask) {
  const int places = runtime.places();
  for (int place = 0; places > 1 && place < places; ++place) {
    std::vector<int> cpus(runtime.place_cpu_count(place));
    runtime.place_cpus(place, cpus.data());
    for (const int cpu : cpus) CPU_SET_S(cpu, sizeof(mask.sets), mask.sets.data());
  }
}

}  // namespace

thread_limit current_thread_limit() {
  thread_limit limit;
  sched_getaffinity(0, sizeof(limit.cpus.sets), limit.cpus.sets.data());
  int allowed = threads_from_environment > 0 ? threads_from_environment : INT_MAX;
  if (const openmp_runtime& runtime = loaded_runtime(); runtime.max_threads != nullptr) {
    // The other threads of a parallel region have the other cores.
    allowed =
        runtime.in_parallel() != 0 ? 1 : std::min(runtime.max_threads(), runtime.thread_limit());
    add_places(runtime, limit.cpus);
  }
  limit.threads = std::max(std::min(allowed, limit.cpus.count()), 1);
  return limit;
}

}  // namespace warpwright::detail

#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

#include <warpwright/array.hpp>
#include <warpwright/detail/core/api.hpp>
#include <warpwright/tuning.hpp>

struct CUstream_st;  // NOLINT(readability-identifier-naming)

namespace warpwright {

/// The same type as `cudaStream_t`.
using cuda_stream = CUstream_st*;

/// Scratch that the caller owns, in the context's memory. Any address and any contents will do.
struct scratch_buffer {
  void* data = nullptr;
  std::size_t bytes = 0;
};

/// Returns `bytes` of GPU memory, or throws. The library releases the memory as soon as a call's
/// work is enqueued, so only later work on the same stream may reuse it.
using scratch_allocator = std::function<std::shared_ptr<void>(std::size_t bytes)>;

struct cpu_options {
  /// 0 follows the limit in force at each call: the calling thread's CPU affinity, and OpenMP's
  /// limit (`OMP_NUM_THREADS`, `omp_set_num_threads`, `torch.set_num_threads`).
  int threads = 0;
  /// Left out, scratch comes from the heap.
  std::optional<scratch_buffer> scratch = std::nullopt;
};

struct cuda_options {
  /// Left out, the calling thread's current device. The stream must belong to it.
  std::optional<int> device = std::nullopt;
  /// Null is CUDA's legacy default stream. The context does not own it.
  cuda_stream stream = nullptr;
  /// If neither `scratch` nor `allocator` is set, scratch comes from a stream-ordered pool.
  std::optional<scratch_buffer> scratch = std::nullopt;
  scratch_allocator allocator = nullptr;
  /// Left out, the file that `WARPWRIGHT_TUNING` names, or else the built-in values.
  std::optional<warpwright::tuning> tuning = std::nullopt;
};

namespace detail {
struct context_state;
}

/// Where operations run: on CPU threads, or on one stream of one GPU. A context is cheap to make
/// and to copy, and many threads may use one at once.
class context {
 public:
  WARPWRIGHT_API static context cpu(const cpu_options& options = {});
  /// Throws `device_error` if there is no such GPU, and `argument_error` if the tuning is damaged
  /// or was made for another model of GPU.
  WARPWRIGHT_API static context cuda(const cuda_options& options = {});
  static context cuda(cuda_stream stream) { return cuda({.stream = stream}); }

  WARPWRIGHT_API device_kind kind() const;
  /// The GPU's index; 0 on the CPU.
  WARPWRIGHT_API int device() const;
  /// Null on the CPU.
  WARPWRIGHT_API cuda_stream stream() const;
  /// The most CPU threads that a call from this thread would use now; 0 on a GPU.
  WARPWRIGHT_API int threads() const;

  /// Whether the stream is being captured in a graph, so that nothing may wait for it.
  WARPWRIGHT_API bool capturing() const;
  /// Waits for everything on the stream, and throws if any of it failed or had bad offsets.
  WARPWRIGHT_API void synchronize() const;

  /// For the library's own use.
  explicit context(std::shared_ptr<detail::context_state> state) : state_(std::move(state)) {}
  detail::context_state& state() const { return *state_; }

 private:
  std::shared_ptr<detail::context_state> state_;
};

/// The size of `scratch_buffer` that serves every operation in `calls`. `calls` receives a stand-in
/// for `ctx`, on which operations check their arguments and do not run.
WARPWRIGHT_API std::size_t scratch_bytes(const context& ctx,
                                         const std::function<void(const context&)>& calls);

/// Returns to the driver the scratch that the library caches on each GPU. It first waits for every
/// GPU that has such scratch, so it must not be called during a graph capture.
WARPWRIGHT_API void release_memory();

}  // namespace warpwright

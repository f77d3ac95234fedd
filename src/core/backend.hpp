#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include <warpwright/context.hpp>
#include <warpwright/system.hpp>

namespace warpwright::detail {

/// Code behind `if constexpr (with_cuda)` may name functions that only a CUDA build defines.
inline constexpr bool with_cuda = WARPWRIGHT_WITH_CUDA != 0;

/// Memory and ordering on one device and stream: all that the core needs from a back end.
class backend {
 public:
  backend() = default;
  backend(const backend&) = delete;
  backend& operator=(const backend&) = delete;
  virtual ~backend() = default;

  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* data) noexcept = 0;

  /// Memory for the work that is enqueued on the stream while the returned pointer is alive.
  virtual std::shared_ptr<void> borrow(std::string_view operation, std::size_t bytes) = 0;
  /// The stream's own zeroed scratch (see `scratch_request`), or null if the stream has fewer than
  /// `bytes` of it.
  virtual void* stream_zeros(std::size_t bytes) = 0;
  virtual void fill_zeros(void* data, std::size_t bytes) = 0;

  /// Copies in stream order and waits. Either side may be CPU memory.
  virtual void copy(void* destination, const void* source, std::size_t bytes) = 0;
  virtual void synchronize() = 0;
  /// Where the stream's kernels note bad offsets. Null on the CPU.
  virtual unsigned long long* fault_word() = 0;
  /// After a wait: throws, once, if a kernel has noted bad offsets.
  virtual void report_fault(std::string_view operation) = 0;
  virtual bool capturing() = 0;
  /// False if the device is known to be unable to reach the address.
  virtual bool reaches(const void* data) = 0;
};

/// Where a context runs, and how it launches there.
struct placement {
  device_kind kind = device_kind::cpu;
  int device = 0;
  cuda_stream stream = nullptr;
  /// The most CPU threads that a call plans for; 0 for the thread limit at the time of the call.
  int threads = 0;
  /// False if the caller named the thread count, which then overrides the thread limit.
  bool follows_limit = false;
  launch_tables tables = built_in_tables();
};

struct context_state {
  placement place;
  std::shared_ptr<detail::backend> backend;

  std::optional<scratch_buffer> callers_scratch;
  std::mutex callers_scratch_in_use;
  /// Set on the stand-in that `scratch_bytes` makes: the most that any operation has asked for.
  std::optional<std::size_t> measured_bytes;
};

void open_cpu(context_state& state, const cpu_options& options);
void open_cuda(context_state& state, const cuda_options& options);
std::vector<gpu_info> list_gpus();
void release_gpu_memory();

/// Throws unless the caller may wait for the stream, which a graph capture forbids.
void check_can_wait(const context& ctx, std::string_view operation);

}  // namespace warpwright::detail

// CUDA gives back what a pool holds beyond its threshold whenever the program waits for the GPU,
// and taking that memory again costs about 3 ms a GiB: as long as the sort that needs it. So while
// large calls follow each other the threshold is lifted, and a timer thread lowers it when they
// stop.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>

#include "core/cuda/scratch_pool.hpp"

namespace warpwright::detail {
namespace {

/// A few streams' calls of this size fill what the pool keeps.
constexpr std::size_t large_bytes = kept_scratch_bytes / 8;
/// Calls that are further apart than this lose little by going to the driver.
constexpr std::chrono::seconds patience{1};

/// A timer thread holds this mutex while it calls CUDA. An exit handler locks the mutex for good
/// before CUDA shuts down. A forked child that inherits the mutex locked gives up waiting for it.
std::timed_mutex& cuda_is_up() {
  static std::timed_mutex gate;
  [[maybe_unused]] static const int closes_at_exit =
      std::atexit([] { static_cast<void>(gate.try_lock_for(patience)); });
  return gate;
}

/// The pool is set through the driver API, which unlike the runtime needs no current device.
class stream_ordered_pool final : public scratch_pool {
 public:
  explicit stream_ordered_pool(int device) : device_(device) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device};
    check_cuda(cudaMemPoolCreate(&pool_, &properties), "context");
    set(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, kept_scratch_bytes);
    // Reusing a block that another stream has yet to free would make this stream wait for that one.
    int allowed = 0;
    check_cuda(cudaMemPoolSetAttribute(pool_, cudaMemPoolReuseAllowInternalDependencies, &allowed),
               "context");
  }

  std::shared_ptr<void> borrow(std::string_view operation, std::size_t bytes,
                               cudaStream_t stream) override {
    void* data = nullptr;
    check_cuda(cudaMallocFromPoolAsync(&data, bytes, pool_, stream), operation);
    std::shared_ptr<void> block(data, [device = device_, stream](void* memory) {
      free_on_device(device, [&] { return cudaFreeAsync(memory, stream); });
    });
    if (bytes >= large_bytes) note_large_call();
    return block;
  }

  void release_memory() override {
    if (get(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) > 0) {
      check_cuda(cudaDeviceSynchronize(), "release_memory");
      trim(0);
    }
    // What destroyed graphs had allocated for themselves is kept apart from the pool.
    check_cuda(cudaDeviceGraphMemTrim(device_), "release_memory");
  }

 private:
  using clock = std::chrono::steady_clock;

  std::uint64_t get(CUmemPool_attribute attribute) const {
    cuuint64_t value = 0;
    WARPWRIGHT_DRIVER(cuMemPoolGetAttribute, 11020)(pool_, attribute, &value);
    return value;
  }
  void set(CUmemPool_attribute attribute, cuuint64_t value) const {
    WARPWRIGHT_DRIVER(cuMemPoolSetAttribute, 11020)(pool_, attribute, &value);
  }
  void trim(std::size_t bytes) const { WARPWRIGHT_DRIVER(cuMemPoolTrimTo, 11020)(pool_, bytes); }

  bool recently_large() const { return last_large_ && clock::now() - *last_large_ < patience; }

  void note_large_call() {
    const std::scoped_lock lock(mutex_);
    const bool repeats = recently_large();
    last_large_ = clock::now();
    if (!repeats || lifted_) return;
    try {
      std::thread([this, &gate = cuda_is_up()] { shrink_until_idle(gate); }).detach();
    } catch (const std::system_error&) {
      return;  // With nothing to lower the threshold, it stays where it is.
    }
    lifted_ = true;
    set(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, std::numeric_limits<cuuint64_t>::max());
  }

  void shrink_until_idle(std::timed_mutex& gate) {
    for (bool idle = false; !idle;) {
      std::this_thread::sleep_for(patience);
      const std::scoped_lock up(gate);
      // Otherwise the calls below would break another thread's graph capture.
      CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
      WARPWRIGHT_DRIVER(cuThreadExchangeStreamCaptureMode, 10010)(&mode);

      const std::scoped_lock lock(mutex_);
      idle = !recently_large();
      // The most that calls have needed at once since the last turn.
      const std::size_t needed = idle ? 0 : get(CU_MEMPOOL_ATTR_USED_MEM_HIGH);
      set(CU_MEMPOOL_ATTR_USED_MEM_HIGH, 0);
      if (idle) set(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, kept_scratch_bytes);
      trim(kept_scratch_bytes + needed);
      lifted_ = !idle;
    }
  }

  int device_;
  cudaMemPool_t pool_ = nullptr;
  std::mutex mutex_;
  std::optional<clock::time_point> last_large_;
  bool lifted_ = false;
};

}  // namespace

scratch_pool& make_stream_ordered_pool(int device) { return *new stream_ordered_pool(device); }

}  // namespace warpwright::detail

#include "core/backend.hpp"

#include <cuda_runtime.h>

#include <cstdint>
#include <cstdlib>
#include <limits>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>

#include <warpwright/cuda/runtime.cuh>
#include <warpwright/detail/scratch.hpp>

#include "core/text.hpp"

namespace warpwright::detail {
namespace {

constexpr int min_compute_capability = 80;

// The first streams that ask each keep a slot of zeros. Kernels on one stream run in turn and each
// leaves zeros behind, so a slot needs no memset. Static storage starts as zeros, after a device
// reset too. Later streams, like graphs, zero a block from the pool on every call.
constexpr int zero_slots = 128;
__device__ __align__(256) unsigned char zero_slot_storage[zero_slots][stream_zero_bytes];

// A word for each stream that has been given offsets. They outlive contexts, as graphs do. Past
// this many stream handles, streams share words, and one may report another's fault.
constexpr int fault_slots = 4096;
__device__ unsigned long long fault_storage[fault_slots];

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, device), "context");
  return properties;
}

/// What all contexts on one GPU share. It lasts as long as the process.
class shared_device {
 public:
  static shared_device& get(int device) {
    static std::mutex mutex;
    static std::map<int, shared_device> devices;
    const std::scoped_lock lock(mutex);
    return devices.try_emplace(device, device).first->second;
  }

  explicit shared_device(int device) : name_(properties_of(device).name) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device};
    check_cuda(cudaMemPoolCreate(&pool_, &properties), "context");
    // Keep what was freed, so that calls after the first never go to the driver.
    std::uint64_t keep = std::numeric_limits<std::uint64_t>::max();
    check_cuda(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &keep), "context");
    // Reusing a block that another stream has yet to free would make this stream wait for that one.
    int allowed = 0;
    check_cuda(cudaMemPoolSetAttribute(pool_, cudaMemPoolReuseAllowInternalDependencies, &allowed),
               "context");
  }

  const std::string& name() const { return name_; }
  cudaMemPool_t pool() const { return pool_; }

  /// -1 once the slots have run out. CUDA never gives two streams the same id.
  int zero_slot_of(unsigned long long stream_id) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = slots_.find(stream_id); found != slots_.end()) return found->second;
    const auto next = static_cast<int>(slots_.size());
    return next == zero_slots ? -1 : slots_[stream_id] = next;
  }

  /// -1 if the stream has none and `create` is false. By handle, since a stream under capture gives
  /// no id.
  int fault_slot_of(cudaStream_t stream, bool create) {
    const std::pair key{
        stream, stream == cudaStreamPerThread ? std::this_thread::get_id() : std::thread::id()};
    const std::scoped_lock lock(mutex_);
    if (!create && !fault_slots_.contains(key)) return -1;
    return fault_slots_.try_emplace(key, fault_slots_.size() % fault_slots).first->second;
  }

 private:
  std::string name_;
  std::map<std::pair<cudaStream_t, std::thread::id>, int> fault_slots_;
  cudaMemPool_t pool_ = nullptr;
  std::mutex mutex_;
  std::unordered_map<unsigned long long, int> slots_;
};

class cuda_backend final : public backend {
 public:
  cuda_backend(int device, cudaStream_t stream, scratch_allocator allocator)
      : device_(device), stream_(stream), allocator_(std::move(allocator)) {
    const device_scope scope(device_);
    shared_ = &shared_device::get(device_);
    check_cuda(cudaGetSymbolAddress(&zero_slots_, zero_slot_storage), "context");
  }

  void* allocate(std::size_t bytes) override {
    const device_scope scope(device_);
    void* data = nullptr;
    check_cuda(cudaMalloc(&data, bytes), "buffer");
    return data;
  }

  void release(void* data) noexcept override {
    free_on_device([data] { return cudaFree(data); });
  }

  // Under capture the block becomes the graph's own, so no two graphs share scratch.
  std::shared_ptr<void> borrow(std::string_view operation, std::size_t bytes) override {
    if (allocator_) {
      std::size_t room = bytes + allocation_alignment - 1;
      std::shared_ptr<void> block = allocator_(room);
      void* start = block.get();
      if (start == nullptr) throw memory_error(operation, "the context's allocator gave no memory");
      return {std::move(block), std::align(allocation_alignment, bytes, start, room)};
    }
    const device_scope scope(device_);
    void* data = nullptr;
    check_cuda(cudaMallocFromPoolAsync(&data, bytes, shared_->pool(), stream_), operation);
    return {data,
            [this](void* block) { free_on_device([&] { return cudaFreeAsync(block, stream_); }); }};
  }

  void* stream_zeros(std::size_t bytes) override {
    // A graph may be replayed on any stream, beside other work on this one.
    if (bytes > stream_zero_bytes || capturing()) return nullptr;
    const device_scope scope(device_);
    unsigned long long stream_id = 0;
    check_cuda(cudaStreamGetId(stream_, &stream_id), "scratch");
    const int slot = shared_->zero_slot_of(stream_id);
    return slot < 0 ? nullptr : static_cast<std::byte*>(zero_slots_) + (slot * stream_zero_bytes);
  }

  void fill_zeros(void* data, std::size_t bytes) override {
    const device_scope scope(device_);
    check_cuda(cudaMemsetAsync(data, 0, bytes, stream_), "scratch");
  }

  void copy(void* destination, const void* source, std::size_t bytes) override {
    const device_scope scope(device_);
    check_cuda(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault, stream_), "copy");
    check_cuda(cudaStreamSynchronize(stream_), "copy");
  }

  void synchronize() override {
    const device_scope scope(device_);
    check_cuda(cudaStreamSynchronize(stream_), "synchronize");
    if (shared_->fault_slot_of(stream_, /*create=*/false) < 0) return;
    unsigned long long fault = 0;
    copy(&fault, fault_word(), sizeof(fault));
    if (fault == 0) return;
    fill_zeros(fault_word(), sizeof(fault));
    throw argument_error("synchronize", text("an earlier call had bad offsets: offsets[", ~fault,
                                             "] is out of order or out of range"));
  }

  unsigned long long* fault_word() override {
    const device_scope scope(device_);
    void* words = nullptr;
    check_cuda(cudaGetSymbolAddress(&words, fault_storage), "offsets");
    return static_cast<unsigned long long*>(words) +
           shared_->fault_slot_of(stream_, /*create=*/true);
  }

  bool capturing() override {
    const device_scope scope(device_);
    return is_capturing(stream_);
  }

  bool reaches(const void* data) override {
    const device_scope scope(device_);
    cudaPointerAttributes attributes{};
    check_cuda(cudaPointerGetAttributes(&attributes, data), "context");
    // What a graph allocates for itself is not mapped until the graph runs.
    if (attributes.type == cudaMemoryTypeUnregistered) return is_capturing(stream_);
    return attributes.devicePointer != nullptr;
  }

 private:
  /// A default stream's handle means that of the current device, which may be another by now.
  template <class Free>
  void free_on_device(Free free) const noexcept {
    try {
      const device_scope scope(device_);
      drop_status(free());
    } catch (const error&) {
      return;  // The device is lost, and its memory with it.
    }
  }

  static bool is_capturing(cudaStream_t stream) {
    cudaStreamCaptureStatus status{};
    check_cuda(cudaStreamIsCapturing(stream, &status), "context");
    return status != cudaStreamCaptureStatusNone;
  }

  int device_;
  cudaStream_t stream_;
  scratch_allocator allocator_;
  shared_device* shared_ = nullptr;
  void* zero_slots_ = nullptr;
};

int compute_capability(int device) {
  return (10 * device_attribute(device, cudaDevAttrComputeCapabilityMajor)) +
         device_attribute(device, cudaDevAttrComputeCapabilityMinor);
}

/// A good file is read once in a process.
const std::optional<tuning>& tuning_from_environment() {
  static const std::optional<tuning> loaded = []() -> std::optional<tuning> {
    const char* path = std::getenv("WARPWRIGHT_TUNING");
    if (path == nullptr || *path == '\0') return std::nullopt;
    return tuning::load(path);
  }();
  return loaded;
}

}  // namespace

void open_cuda(context_state& state, const cuda_options& options) {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    drop_status(status);
    throw device_error("context", text("no GPU is available: ", cudaGetErrorString(status)));
  }
  int device = 0;
  check_cuda(cudaGetDevice(&device), "context");
  device = options.device.value_or(device);
  if (device < 0 || device >= count) {
    throw device_error("context", text("there is no GPU ", device, "; CUDA finds ", count));
  }
  if (compute_capability(device) < min_compute_capability) {
    throw device_error("context", text("GPU ", device, " is older than compute capability 8.0"));
  }
  // Spelled out, since null means another stream in a file built with --default-stream per-thread.
  cudaStream_t stream = options.stream != nullptr ? options.stream : cudaStreamLegacy;
  state.place = {.kind = device_kind::cuda, .device = device, .stream = stream};
  state.backend = std::make_shared<cuda_backend>(device, stream, options.allocator);

  const std::optional<tuning>& tuned = options.tuning ? options.tuning : tuning_from_environment();
  if (!tuned) return;
  const std::string& gpu = shared_device::get(device).name();
  if (tuned->gpu() != gpu) {
    throw argument_error("tuning", text("it was made for '", tuned->gpu(), "', and GPU ", device,
                                        " is '", gpu, "'; run `warpwright tune` on this one"));
  }
  state.place.tables = tuned->tables();
}

std::vector<gpu_info> list_gpus() {
  int count = 0;  // Left unwritten where there is no driver.
  drop_status(cudaGetDeviceCount(&count));
  std::vector<gpu_info> found;
  for (int device = 0; device < count; ++device) {
    if (compute_capability(device) < min_compute_capability) continue;
    const cudaDeviceProp properties = properties_of(device);
    found.push_back({.index = device,
                     .name = properties.name,
                     .compute_capability = compute_capability(device),
                     .multiprocessors = properties.multiProcessorCount,
                     .memory_bytes = properties.totalGlobalMem,
                     .l2_bytes = static_cast<std::size_t>(properties.l2CacheSize)});
  }
  return found;
}

}  // namespace warpwright::detail

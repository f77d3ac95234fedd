#include "core/backend.hpp"

#include <cstdlib>
#include <map>
#include <mutex>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>

#include "core/cuda/scratch_pool.hpp"
#include "core/cuda/stream_words.hpp"
#include "core/text.hpp"

namespace warpwright::detail {
namespace {

constexpr int min_compute_capability = 80;

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, device), "context");
  return properties;
}

/// What all contexts on one GPU share.
struct shared_device {
  std::string name;
  scratch_pool& pool;
  stream_words words;

  explicit shared_device(int device)
      : name(properties_of(device).name),
        pool(device_attribute(device, cudaDevAttrMemoryPoolsSupported) != 0
                 ? make_stream_ordered_pool(device)
                 : *make_cached_blocks(device).release()) {}
};

/// The GPUs that have had a context.
struct device_table {
  std::mutex mutex;
  std::map<int, shared_device> devices;

  /// It is never destroyed, since other threads may still be in a call while the process exits.
  static device_table& get() {
    static auto& table = *new device_table;
    return table;
  }

  shared_device& operator[](int device) {
    const device_scope scope(device);
    const std::scoped_lock lock(mutex);
    return devices.try_emplace(device, device).first->second;
  }
};

class cuda_backend final : public backend {
 public:
  cuda_backend(int device, shared_device& shared, cudaStream_t stream, scratch_allocator allocator)
      : device_(device), shared_(shared), stream_(stream), allocator_(std::move(allocator)) {}

  void* allocate(std::size_t bytes) override {
    const device_scope scope(device_);
    void* data = nullptr;
    check_cuda(cudaMalloc(&data, bytes), "buffer");
    return data;
  }

  void release(void* data) noexcept override {
    free_on_device(device_, [data] { return cudaFree(data); });
  }

  std::shared_ptr<void> borrow(std::string_view operation, std::size_t bytes) override {
    if (allocator_) {
      std::size_t room = bytes + allocation_alignment - 1;
      std::shared_ptr<void> block = allocator_(room);
      void* start = block.get();
      if (start == nullptr) throw memory_error(operation, "the context's allocator gave no memory");
      return {std::move(block), std::align(allocation_alignment, bytes, start, room)};
    }
    const device_scope scope(device_);
    return shared_.pool.borrow(operation, bytes, stream_);
  }

  void* stream_zeros(std::size_t bytes) override {
    if (bytes > stream_zero_bytes) return nullptr;
    const device_scope scope(device_);
    return shared_.words.zeros(stream_);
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
  }

  unsigned long long* fault_word() override {
    const device_scope scope(device_);
    return shared_.words.fault_word(stream_);
  }

  void report_fault(std::string_view operation) override {
    const device_scope scope(device_);
    shared_.words.report_fault(stream_, operation);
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
  int device_;
  shared_device& shared_;
  cudaStream_t stream_;
  scratch_allocator allocator_;
};

int compute_capability(int device) {
  return (10 * device_attribute(device, cudaDevAttrComputeCapabilityMajor)) +
         device_attribute(device, cudaDevAttrComputeCapabilityMinor);
}

/// A valid tuning file is read once, and kept until the process ends.
const std::optional<tuning>& tuning_from_environment() {
  static const auto& loaded = *new std::optional([]() -> std::optional<tuning> {
    const char* path = std::getenv("WARPWRIGHT_TUNING");
    if (path == nullptr || *path == '\0') return std::nullopt;
    return tuning::load(path);
  }());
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
  shared_device& shared = device_table::get()[device];
  state.backend = std::make_shared<cuda_backend>(device, shared, stream, options.allocator);

  const std::optional<tuning>& tuned = options.tuning ? options.tuning : tuning_from_environment();
  if (!tuned) return;
  const std::string& gpu = shared.name;
  if (tuned->gpu() != gpu) {
    throw argument_error("tuning", text("it was made for '", tuned->gpu(), "', and GPU ", device,
                                        " is '", gpu, "'; run `warpwright tune` on this one"));
  }
  state.place.tables = tuned->tables();
}

void release_gpu_memory() {
  std::vector<std::pair<int, scratch_pool*>> pools;
  {
    device_table& table = device_table::get();
    const std::scoped_lock lock(table.mutex);
    for (auto& [device, shared] : table.devices) pools.emplace_back(device, &shared.pool);
  }
  for (const auto& [device, pool] : pools) {
    const device_scope scope(device);
    pool->release_memory();
  }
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

#include <algorithm>
#include <cstdint>
#include <random>

#include <warpwright/detail/core/runtime.cuh>

#include "cli/bench/meter.hpp"

namespace warpwright::cli::bench {
namespace {

using detail::check_cuda;

constexpr int threads = 256;
constexpr int loads_per_thread = 4;
constexpr std::size_t block_bytes = sizeof(uint4) * threads * loads_per_thread;

__global__ void fill_kernel(uint4* vectors) {
  for (int i = 0; i < loads_per_thread; ++i) {
    const unsigned index = (((blockIdx.x * loads_per_thread) + i) * threads) + threadIdx.x;
    const unsigned bits = (index ^ (index >> 13)) * 0x9e3779b1U;
    vectors[index] = {bits, bits * 0x85ebca6bU, bits * 0xc2b2ae35U, bits * 0x27d4eb2fU};
  }
}

/// `never` is null; the compiler cannot know, and so keeps the loads.
__global__ void read_kernel(const uint4* __restrict__ vectors, unsigned* never) {
  unsigned bits = 0;
#pragma unroll
  for (int i = 0; i < loads_per_thread; ++i) {
    const uint4 vector = vectors[(((blockIdx.x * loads_per_thread) + i) * threads) + threadIdx.x];
    bits ^= vector.x ^ vector.y ^ vector.z ^ vector.w;
  }
  if (bits == reinterpret_cast<std::uintptr_t>(never) + 1 && never != nullptr) *never = bits;
}

__global__ void empty_kernel() {}

using event = std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)>;

event make_event() {
  cudaEvent_t made = nullptr;
  check_cuda(cudaEventCreate(&made), "bench");
  return {made, cudaEventDestroy};
}

class gpu_meter final : public meter {
 public:
  // Five times L2 leaves nothing of its old contents, and keeps the GPU busy until the timed call
  // is on the stream. Reads leave no dirty lines for that call to write back.
  explicit gpu_meter(const context& ctx)
      : ctx_(ctx),
        scope_(ctx.device()),
        flush_(ctx,
               std::size_t{5} * detail::device_attribute(ctx.device(), cudaDevAttrL2CacheSize)) {
    fill_randomly(flush_);
  }

  double seconds(const std::function<void()>& call) override {
    // Where the host fell behind, the GPU may have idled inside the call, so it gets a longer lead.
    // A long call hides that, and may be one that waits for the stream itself.
    constexpr double long_call_seconds = 1e-3;
    constexpr int long_lead = 8;
    const sample first = take_sample(call, 1);
    return first.host_was_late && first.seconds < long_call_seconds
               ? take_sample(call, long_lead).seconds
               : first.seconds;
  }

  std::size_t probe_bytes() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "bench");
    return free < (std::size_t{8} << 30) ? std::size_t{256} << 20 : std::size_t{2} << 30;
  }

  void fill_randomly(const buffer& memory) override {
    detail::launch("bench", fill_kernel, shape_for(memory), ctx_.stream(),
                   static_cast<uint4*>(memory.data()));
  }

  void read(const buffer& memory) override {
    detail::launch("bench", read_kernel, shape_for(memory), ctx_.stream(),
                   static_cast<const uint4*>(memory.data()), static_cast<unsigned*>(nullptr));
  }

  void copy(const buffer& from, const buffer& to) override {
    check_cuda(
        cudaMemcpyAsync(to.data(), from.data(), from.bytes(), cudaMemcpyDefault, ctx_.stream()),
        "bench");
  }

 private:
  struct sample {
    double seconds;
    /// The clock had started before the whole call was on the stream.
    bool host_was_late;
  };

  sample take_sample(const std::function<void()>& call, int flushes) {
    // One launch in four costs about a microsecond more. In a fixed rhythm that would fall on the
    // same contender every time; at random it falls outside both medians.
    for (auto extra = random_() % 4; extra > 0; --extra)
      detail::launch("bench", empty_kernel, {}, ctx_.stream());
    for (int i = 0; i < flushes; ++i) read(flush_);
    check_cuda(cudaEventRecord(start_.get(), ctx_.stream()), "bench");
    call();
    check_cuda(cudaEventRecord(stop_.get(), ctx_.stream()), "bench");
    const cudaError_t started = cudaEventQuery(start_.get());
    if (started != cudaErrorNotReady) check_cuda(started, "bench");
    check_cuda(cudaEventSynchronize(stop_.get()), "bench");
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "bench");
    return {milliseconds / 1e3, started == cudaSuccess};
  }

  static detail::launch_shape shape_for(const buffer& memory) {
    return {.blocks = static_cast<int>(memory.bytes() / block_bytes), .threads = threads};
  }

  context ctx_;
  /// The peers run on whichever device is current.
  detail::device_scope scope_;
  buffer flush_;
  std::minstd_rand random_;
  event start_ = make_event();
  event stop_ = make_event();
};

}  // namespace

std::unique_ptr<meter> make_gpu_meter(const context& ctx) {
  return std::make_unique<gpu_meter>(ctx);
}

}  // namespace warpwright::cli::bench

// Calls where the program manages CUDA's contexts itself.

#include <thread>

#include "tests/cuda/handles.cuh"
#include "tests/support/golden.hpp"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

using gpu_driver_contexts = gpu_test;

void succeed(CUresult status) { detail::check_driver(status, "test"); }

/// A stream of a green context that has a few multiprocessors.
class narrow_stream {
 public:
  narrow_stream() {
    const CUdevice device = context::cuda().device();
    CUdevResource all{};
    CUdevResource few{};
    unsigned groups = 1;
    CUdevResourceDesc description = nullptr;
    succeed(
        WARPWRIGHT_DRIVER(cuDeviceGetDevResource, 12040)(device, &all, CU_DEV_RESOURCE_TYPE_SM));
    succeed(
        WARPWRIGHT_DRIVER(cuDevSmResourceSplitByCount, 12040)(&few, &groups, &all, nullptr, 0, 8));
    succeed(WARPWRIGHT_DRIVER(cuDevResourceGenerateDesc, 12040)(&description, &few, 1));
    succeed(WARPWRIGHT_DRIVER(cuGreenCtxCreate, 12040)(&green_, description, device,
                                                       CU_GREEN_CTX_DEFAULT_STREAM));
    succeed(WARPWRIGHT_DRIVER(cuGreenCtxStreamCreate, 12050)(&stream_, green_,
                                                             CU_STREAM_NON_BLOCKING, 0));
  }
  narrow_stream(const narrow_stream&) = delete;
  narrow_stream& operator=(const narrow_stream&) = delete;
  ~narrow_stream() {
    cudaStreamDestroy(stream_);
    WARPWRIGHT_DRIVER(cuGreenCtxDestroy, 12040)(green_);
  }

  context ctx() const { return context::cuda(stream_); }

 private:
  CUgreenCtx green_ = nullptr;
  CUstream stream_ = nullptr;
};

TEST_F(gpu_driver_contexts, a_stream_of_a_few_multiprocessors_gives_the_golden_hashes) {
  EXPECT_TRUE(has_golden_hashes(narrow_stream().ctx()));
}

TEST_F(gpu_driver_contexts, cooperative_strategies_give_the_same_bits_on_a_few_multiprocessors) {
  const dense_array items = generate(dtype::f16, 1 << 24, distribution::gaussian);
  const auto results = [&](const context& ctx) {
    const guarded input(ctx, items.bytes());
    const auto all = input.view(dtype::f16, items.count());
    const guarded running(ctx, 4 * items.count());
    scan(ctx, all, running.view<float>(items.count()),
         {.strategy = strategy::tensor_core_cooperative});
    return std::tuple(
        reduce_resident(ctx, all, op::plain_sum, {.options = {strategy::cooperative}}),
        reduce_resident(ctx, all, op::sum, {.options = {strategy::tensor_core_cooperative}}),
        running.contents());
  };
  EXPECT_TRUE(results(narrow_stream().ctx()) == results(context::cuda()));
}

// With one GPU, this is the only way to reach the code that switches devices.
TEST_F(gpu_driver_contexts, a_pushed_device_serves_calls_and_leaves_no_context_current) {
  std::thread([] {
    {
      const detail::pushed_device pushed(gpus().back().index);
      EXPECT_TRUE(agrees(context::cuda(), generate(dtype::f32, 100000, distribution::wide).view(),
                         determined_ops()));
    }
    CUcontext current = nullptr;
    succeed(WARPWRIGHT_DRIVER(cuCtxGetCurrent, 4000)(&current));
    EXPECT_EQ(current, nullptr);
  }).join();
}

// A context makes these calls before its own device is current.
TEST_F(gpu_driver_contexts, looking_at_devices_and_the_driver_initialises_no_device) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, which has not used CUDA.
  const auto exit_with_state = [] {
    int device = 0;
    check(cudaGetDevice(&device));
    unsigned flags = 0;
    int active = 1;
    succeed(
        WARPWRIGHT_DRIVER(cuDevicePrimaryCtxGetState, 7000)(gpus().front().index, &flags, &active));
    std::_Exit(active);
  };
  EXPECT_EXIT(exit_with_state(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace warpwright::testing

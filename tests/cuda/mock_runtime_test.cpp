// Machines that the tests cannot have, on a mock of the CUDA runtime: two GPUs, neither with memory
// pools. The linker takes the functions here in place of the runtime's.

#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#include <cstring>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <warpwright/detail/core/scratch.hpp>

#include "tests/support/device_test.hpp"

namespace {

struct mock_machine {
  /// As in CUDA, setting a device initialises it, and so does any work while it is current.
  std::set<int> initialised;
  int set_device = 0;
  std::vector<int> pushed;
  /// The device of each live allocation.
  std::map<void*, int> allocations;
  int mallocs = 0;

  int current() const { return pushed.empty() ? set_device : pushed.back(); }
  cudaError_t work() {
    initialised.insert(current());
    return cudaSuccess;
  }
} machine;

/// Their addresses stand for the devices' primary contexts.
char primaries[2];

CUresult get_device(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}
CUresult retain_primary(CUcontext* context, CUdevice device) {
  machine.initialised.insert(device);
  *context = reinterpret_cast<CUcontext>(primaries + device);
  return CUDA_SUCCESS;
}
CUresult release_primary(CUdevice /*device*/) { return CUDA_SUCCESS; }
CUresult push_context(CUcontext context) {
  machine.pushed.push_back(static_cast<int>(reinterpret_cast<char*>(context) - primaries));
  return CUDA_SUCCESS;
}
CUresult pop_context(CUcontext* /*context*/) {
  machine.pushed.pop_back();
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned,
                                             unsigned long long, cudaDriverEntryPointQueryResult*) {
  *function =
      std::map<std::string, void*>{
          {"cuDeviceGet", reinterpret_cast<void*>(get_device)},
          {"cuDevicePrimaryCtxRetain", reinterpret_cast<void*>(retain_primary)},
          {"cuDevicePrimaryCtxRelease", reinterpret_cast<void*>(release_primary)},
          {"cuCtxPushCurrent", reinterpret_cast<void*>(push_context)},
          {"cuCtxPopCurrent", reinterpret_cast<void*>(pop_context)}}
          .at(name);
  return cudaSuccess;
}
cudaError_t cudaGetDeviceCount(int* count) {
  *count = 2;
  return cudaSuccess;
}
cudaError_t cudaGetDevice(int* device) {
  *device = machine.current();
  return cudaSuccess;
}
cudaError_t cudaSetDevice(int device) {
  machine.set_device = device;
  return machine.work();
}
cudaError_t cudaInitDevice(int device, unsigned, unsigned) {
  machine.initialised.insert(device);
  return cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = attribute == cudaDevAttrComputeCapabilityMajor ? 8 : 0;
  return cudaSuccess;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {};
  return cudaSuccess;
}
cudaError_t cudaMemPoolCreate(cudaMemPool_t*, const cudaMemPoolProps*) {
  return cudaErrorNotSupported;
}
cudaError_t cudaMalloc(void** data, std::size_t bytes) {
  *data = ::operator new(bytes);
  machine.allocations[*data] = machine.current();
  ++machine.mallocs;
  return machine.work();
}
cudaError_t cudaFree(void* data) {
  machine.allocations.erase(data);
  ::operator delete(data);
  return machine.work();
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind,
                            cudaStream_t) {
  std::memcpy(to, from, bytes);
  return machine.work();
}
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  *status = cudaStreamCaptureStatusNone;
  return machine.work();
}
cudaError_t cudaStreamGetId(cudaStream_t, unsigned long long* id) {
  *id = machine.current();
  return machine.work();
}
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return machine.work(); }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return machine.work(); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t*, unsigned) { return machine.work(); }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return machine.work(); }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return machine.work(); }
cudaError_t cudaEventDestroy(cudaEvent_t) { return machine.work(); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace warpwright::testing {
namespace {

TEST(mock_runtime, a_context_on_the_second_gpu_leaves_the_first_alone) {
  {
    const context second = context::cuda({.device = 1});
    const buffer memory(second, sizeof(int));
    int value = 7;
    memory.upload(&value, sizeof(value));
    memory.download(&value, sizeof(value));
    second.synchronize();
    EXPECT_EQ(machine.allocations.at(memory.data()), 1);
    EXPECT_EQ(gpus().size(), 2);
  }
  release_memory();
  EXPECT_EQ(machine.initialised, std::set{1});
  EXPECT_EQ(machine.current(), 0);
}

TEST(mock_runtime, a_gpu_without_memory_pools_lends_scratch_and_reuses_it) {
  const context ctx = context::cuda({.device = 1});
  const int before = machine.mallocs;
  for (int call = 0; call < 3; ++call) {
    const detail::scratch_lease scratch(ctx, "test", {.bytes = 1000});
    EXPECT_EQ(machine.allocations.at(scratch.data<void>()), 1);
  }
  EXPECT_EQ(machine.mallocs, before + 1);
  release_memory();
  EXPECT_TRUE(machine.allocations.empty());
}

}  // namespace
}  // namespace warpwright::testing

#include "cli/gpu_stream.hpp"

#include <warpwright/detail/core/runtime.cuh>

namespace warpwright::cli {

using detail::check_cuda;

std::shared_ptr<CUstream_st> make_stream(int device) {
  const detail::device_scope scope(device);
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "stream");
  return {stream, cudaStreamDestroy};
}

void fill_on_gpu(const context& ctx, const buffer& memory, std::byte value) {
  const detail::device_scope scope(ctx.device());
  check_cuda(cudaMemsetAsync(memory.data(), static_cast<int>(value), memory.bytes(), ctx.stream()),
             "fill");
}

std::function<void(cuda_stream)> capture_graph(const context& ctx,
                                               const std::function<void()>& calls) {
  const detail::device_scope scope(ctx.device());
  check_cuda(cudaStreamBeginCapture(ctx.stream(), cudaStreamCaptureModeGlobal), "graph");
  calls();
  cudaGraph_t captured = nullptr;
  check_cuda(cudaStreamEndCapture(ctx.stream(), &captured), "graph");
  const std::shared_ptr<CUgraph_st> graph(captured, cudaGraphDestroy);
  cudaGraphExec_t made = nullptr;
  check_cuda(cudaGraphInstantiate(&made, captured), "graph");
  return
      [executable = std::shared_ptr<CUgraphExec_st>(made, cudaGraphExecDestroy)](
          cuda_stream stream) { check_cuda(cudaGraphLaunch(executable.get(), stream), "graph"); };
}

}  // namespace warpwright::cli

#pragma once

#include <cuda_runtime.h>

#include <memory>

#include <warpwright/context.hpp>
#include <warpwright/cuda/runtime.cuh>

#include "cli/gpu_stream.hpp"

namespace warpwright::testing {

inline void check(cudaError_t status) { detail::check_cuda(status, "test"); }

/// A stream that runs beside all others, the default one too.
class test_stream {
 public:
  cudaStream_t get() const { return stream_.get(); }
  context ctx() const { return context::cuda(get()); }

 private:
  std::shared_ptr<CUstream_st> stream_ = cli::make_stream(0);
};

/// The graph of what `calls` put on a stream, captured in the strictest mode.
class test_graph {
 public:
  template <class Calls>
  test_graph(const test_stream& stream, Calls calls) {
    check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
    calls();
    cudaGraph_t graph = nullptr;
    check(cudaStreamEndCapture(stream.get(), &graph));
    cudaGraphExec_t made = nullptr;
    check(cudaGraphInstantiate(&made, graph));
    executable_.reset(made);
    check(cudaGraphDestroy(graph));
  }

  void launch(const test_stream& stream) const {
    check(cudaGraphLaunch(executable_.get(), stream.get()));
  }

 private:
  std::unique_ptr<CUgraphExec_st, cudaError_t (*)(cudaGraphExec_t)> executable_{
      nullptr, cudaGraphExecDestroy};
};

}  // namespace warpwright::testing

#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <memory>

#include <warpwright/context.hpp>
#include <warpwright/detail/core/runtime.cuh>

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
  test_graph(const test_stream& stream, const std::function<void()>& calls)
      : replay_(cli::capture_graph(stream.ctx(), calls)) {}

  void launch(const test_stream& stream) const { replay_(stream.get()); }

 private:
  std::function<void(cuda_stream)> replay_;
};

}  // namespace warpwright::testing

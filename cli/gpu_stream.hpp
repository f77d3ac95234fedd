#pragma once

#include <functional>
#include <memory>

#include <warpwright/buffer.hpp>

// Only a CUDA build defines these.

namespace warpwright::cli {

/// A stream that runs beside all others, the default one too.
std::shared_ptr<CUstream_st> make_stream(int device);

/// Sets every byte, in order on the context's stream.
void fill_on_gpu(const context& ctx, const buffer& memory, std::byte value);

/// Captures what `calls` put on the context's stream, and gives a function that replays it on any.
std::function<void(cuda_stream)> capture_graph(const context& ctx,
                                               const std::function<void()>& calls);

}  // namespace warpwright::cli

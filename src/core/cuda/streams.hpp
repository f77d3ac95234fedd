#pragma once

#include <warpwright/detail/core/runtime.cuh>

namespace warpwright::detail {

inline bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  check_cuda(cudaStreamIsCapturing(stream, &status), "context");
  return status != cudaStreamCaptureStatusNone;
}

/// CUDA reuses a destroyed stream's handle, but never its id. The id cannot be queried while the
/// stream is being captured.
using stream_id = unsigned long long;

inline stream_id id_of(cudaStream_t stream) {
  stream_id id = 0;
  check_cuda(cudaStreamGetId(stream, &id), "context");
  return id;
}

/// Calls `free` with `device` current, for a destructor. A default stream's handle refers to the
/// current device's stream, and the current device may have changed since the allocation.
template <class Free>
void free_on_device(int device, Free free) noexcept {
  try {
    const device_scope scope(device);
    drop_status(free());
  } catch (const std::exception&) {
    return;  // The device is lost, and its memory with it.
  }
}

}  // namespace warpwright::detail

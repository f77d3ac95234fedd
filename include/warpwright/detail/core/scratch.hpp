#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string_view>

#include <warpwright/context.hpp>
#include <warpwright/detail/core/api.hpp>
#include <warpwright/detail/core/arithmetic.hpp>

namespace warpwright::detail {

/// The alignment of scratch and buffers; `cudaMalloc` gives the same.
inline constexpr std::size_t allocation_alignment = 256;

/// The most zeroed bytes that a stream keeps between calls; see `scratch_request`.
inline constexpr std::size_t stream_zero_bytes = 36 * std::size_t{1024};

struct scratch_request {
  std::size_t bytes = 0;
  /// GPU memory that holds zeros.
  std::size_t zeroed_bytes = 0;
  /// True if one kernel uses the zeroed bytes and leaves them zero again. A stream can then keep
  /// those bytes from call to call, with no memset.
  bool leaves_zeros = true;
};

/// Adds room for `bytes` to a request's `total`, and gives its offset.
inline std::size_t reserve(std::size_t& total, std::size_t bytes) {
  if (bytes == 0) return 0;
  const std::size_t offset = round_up(total, allocation_alignment);
  total = offset + bytes;
  return offset;
}

/// One operation's scratch. Every operation takes exactly one lease, before it writes anything,
/// and holds it until its work is done (CPU) or on the stream (GPU).
class scratch_lease {
 public:
  WARPWRIGHT_API scratch_lease(const context& ctx, std::string_view operation,
                               scratch_request request);

  /// The caller only wants the size, and the operation must return without running.
  bool measuring() const { return measuring_; }

  template <class T>
  T* data(std::size_t offset = 0) const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(data_) + offset);
  }

  template <class T>
  T* zeroed(std::size_t offset = 0) const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(zeroed_) + offset);
  }

 private:
  bool measuring_ = false;
  void* data_ = nullptr;
  void* zeroed_ = nullptr;
  std::unique_lock<std::mutex> callers_buffer_;
  std::shared_ptr<void> pooled_;
};

}  // namespace warpwright::detail

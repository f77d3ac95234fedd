#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string_view>

#include <warpwright/context.hpp>

namespace warpwright::detail {

/// The alignment of scratch and buffers; `cudaMalloc` gives the same.
inline constexpr std::size_t allocation_alignment = 256;

/// The most zeros that a stream keeps; see `scratch_request`.
inline constexpr std::size_t stream_zero_bytes = 4096;

struct scratch_request {
  std::size_t bytes = 0;
  /// GPU memory that holds zeros. One kernel may use it, and must leave zeros behind: that lets a
  /// stream keep it from call to call, with no memset.
  std::size_t zeroed_bytes = 0;
};

/// One operation's scratch. Every operation takes exactly one lease, before it writes anything,
/// and holds it until its work is done (CPU) or on the stream (GPU).
class scratch_lease {
 public:
  scratch_lease(const context& ctx, std::string_view operation, scratch_request request);

  /// The caller only wants the size, and the operation must return without running.
  bool measuring() const { return measuring_; }

  template <class T>
  T* data() const {
    return static_cast<T*>(data_);
  }

  template <class T>
  T* zeroed() const {
    return static_cast<T*>(zeroed_);
  }

 private:
  bool measuring_ = false;
  void* data_ = nullptr;
  void* zeroed_ = nullptr;
  std::unique_lock<std::mutex> callers_buffer_;
  std::shared_ptr<void> pooled_;
};

}  // namespace warpwright::detail

#pragma once

#include <cstddef>
#include <memory>

#include <warpwright/context.hpp>
#include <warpwright/detail/core/api.hpp>

namespace warpwright {

/// Owns uninitialised memory on a context's device, aligned to 256 bytes. With it a program can
/// use the GPU without a CUDA header.
class buffer {
 public:
  /// Throws `memory_error` if the device has too little.
  WARPWRIGHT_API buffer(const context& ctx, std::size_t bytes);

  void* data() const { return data_.get(); }
  std::size_t bytes() const { return bytes_; }

  /// A view of the first `shape.size()` items. Throws `argument_error` if the buffer is too small.
  WARPWRIGHT_API output_view view(dtype type, const layout& shape) const;

  template <class T>
  typed_view<T> view(const layout& shape) const {
    check_holds(shape, sizeof(T));
    return {static_cast<T*>(data()), shape, context_.kind()};
  }

  /// Copy from and to CPU memory, in order on the context's stream, and wait for the copy. As
  /// `context::synchronize` does, `download` then throws if an earlier call had bad offsets.
  WARPWRIGHT_API void upload(const void* source, std::size_t bytes, std::size_t offset = 0) const;
  WARPWRIGHT_API void download(void* destination, std::size_t bytes, std::size_t offset = 0) const;

 private:
  WARPWRIGHT_API void check_holds(const layout& shape, std::size_t item_bytes) const;
  std::byte* checked_range(std::size_t bytes, std::size_t offset) const;

  context context_;
  std::size_t bytes_;
  std::unique_ptr<void, std::function<void(void*)>> data_;
};

}  // namespace warpwright

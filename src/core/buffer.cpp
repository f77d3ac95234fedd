#include <warpwright/buffer.hpp>

#include <warpwright/detail/core/operand.hpp>

#include "core/backend.hpp"
#include "core/text.hpp"

namespace warpwright {

using detail::text;

buffer::buffer(const context& ctx, std::size_t bytes)
    : context_(ctx),
      bytes_(bytes),
      data_(ctx.state().backend->allocate(bytes),
            [backend = ctx.state().backend](void* data) { backend->release(data); }) {}

output_view buffer::view(dtype type, const layout& shape) const {
  check_holds(shape, size_of(type));
  return {data(), type, shape, context_.kind()};
}

void buffer::upload(const void* source, std::size_t bytes, std::size_t offset) const {
  context_.state().backend->copy(checked_range(bytes, offset), source, bytes);
}

void buffer::download(void* destination, std::size_t bytes, std::size_t offset) const {
  context_.state().backend->copy(destination, checked_range(bytes, offset), bytes);
  context_.state().backend->report_fault("download");
}

void buffer::check_holds(const layout& shape, std::size_t item_bytes) const {
  const detail::offset_range offsets = detail::offsets_of(shape);
  if (shape.size() > 0 &&
      (offsets.lowest < 0 || static_cast<std::size_t>(offsets.highest) >= bytes_ / item_bytes)) {
    throw argument_error("buffer", text("the view reaches outside its ", bytes_, " bytes"));
  }
}

std::byte* buffer::checked_range(std::size_t bytes, std::size_t offset) const {
  if (offset > bytes_ || bytes > bytes_ - offset) {
    throw argument_error("buffer", text("a copy of ", bytes, " bytes at offset ", offset,
                                        " reaches outside its ", bytes_, " bytes"));
  }
  detail::check_can_wait(context_, "buffer");
  return static_cast<std::byte*>(data()) + offset;
}

}  // namespace warpwright

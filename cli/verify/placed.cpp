#include "cli/verify/placed.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include <warpwright/detail/core/operand.hpp>

namespace warpwright::cli::verify {
namespace {

/// A NaN in every float type.
constexpr std::byte poison{0xff};
constexpr std::int64_t guard_bytes = 256;

layout random_layout(draw& random, const extents& shape, spacing how) {
  if (how == spacing::contiguous || random.one_in(2)) return {shape};
  std::vector<std::size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[random.between(0, i)]);

  extents strides(shape.size());
  std::int64_t stride = random.one_in(4) ? 2 : 1;
  for (const std::size_t axis : order) {
    strides[axis] = random.one_in(5) ? -stride : stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
    if (stride > 16) stride += random.any_of<std::int64_t>({0, 1, (8 - (stride % 8)) % 8});
  }
  return layout::strided(shape, strides);
}

}  // namespace

const buffer& site::take(std::size_t bytes) {
  if (used_ == buffers_.size()) buffers_.push_back(std::make_unique<buffer>(ctx_, 0));
  buffer& next = *buffers_[used_++];
  if (next.bytes() < bytes) next = buffer(ctx_, std::bit_ceil(bytes));
  return next;
}

/// Calls `visit(index, byte)` in row-major order.
template <class Visit>
void placed::for_each_item(Visit visit) const {
  const layout& shape = view_.layout;
  const auto item_bytes = static_cast<std::int64_t>(size_of(view_.type));
  extents place(shape.rank());
  std::int64_t byte = first_byte_;
  for (std::int64_t index = 0; index < shape.size(); ++index) {
    visit(index, byte);
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      byte += shape.stride(axis) * item_bytes;
      if (++place[axis] < shape.extent(axis)) break;
      byte -= std::exchange(place[axis], 0) * shape.stride(axis) * item_bytes;
    }
  }
}

placed::placed(site& where, draw& random, dtype type, const extents& shape, spacing how)
    : view_(nullptr, type, random_layout(random, shape, how), where.ctx().kind()) {
  const auto item_bytes = static_cast<std::int64_t>(size_of(type));
  const auto [lowest, highest] =
      view_.layout.size() > 0 ? detail::offsets_of(view_.layout) : detail::offset_range{};
  first_byte_ =
      guard_bytes + (((random.one_in(2) ? 0 : random.between(0, 40)) - lowest) * item_bytes);
  image_.assign(first_byte_ + ((highest + 1) * item_bytes) + guard_bytes, poison);
  memory_ = &where.take(image_.size());
  memory_->upload(image_.data(), image_.size());
  view_.data = static_cast<std::byte*>(memory_->data()) + first_byte_;
}

placed::placed(site& where, draw& random, const dense_array& items, const extents& shape,
               spacing how)
    : placed(where, random, items.type(), shape, how) {
  const std::size_t size = size_of(items.type());
  const std::byte* from = items.bytes().data();
  for_each_item([&](std::int64_t index, std::int64_t byte) {
    std::memcpy(&image_[byte], from + (index * size), size);
  });
  memory_->upload(image_.data(), image_.size());
}

std::vector<std::byte> placed::download() const {
  std::vector<std::byte> now(image_.size());
  memory_->download(now.data(), now.size());
  return now;
}

dense_array placed::read() const {
  std::vector<std::byte> now = download();
  dense_array items(view_.type, view_.layout.size());
  const std::size_t size = size_of(view_.type);
  std::byte* to = items.bytes().data();
  for_each_item([&](std::int64_t index, std::int64_t byte) {
    std::memcpy(to + (index * size), &now[byte], size);
    std::memcpy(&now[byte], &image_[byte], size);
  });
  if (now != image_) throw mismatch("memory outside an output was written");
  return items;
}

void placed::check_unchanged() const {
  if (download() != image_) throw mismatch("an input was changed");
}

}  // namespace warpwright::cli::verify

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include <warpwright/buffer.hpp>

#include "cli/verify/draw.hpp"

namespace warpwright::cli::verify {

using reference::dense_array;
using extents = std::vector<std::int64_t>;

class mismatch : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A context, and buffers that it keeps from case to case, since freeing one stalls every stream.
class site {
 public:
  explicit site(context home) : ctx_(std::move(home)) {}

  const context& ctx() const { return ctx_; }
  /// `next` has the same device and stream.
  void start_case(const context& next) {
    ctx_ = next;
    used_ = 0;
  }
  const buffer& take(std::size_t bytes);

 private:
  context ctx_;
  std::vector<std::unique_ptr<buffer>> buffers_;
  std::size_t used_ = 0;
};

enum class spacing : std::uint8_t { contiguous, any };

/// An array at a random address in a site's memory, with poison all round its items.
class placed {
 public:
  /// With `spacing::any`, half have their axes in a random order, padded, stepped or reversed.
  placed(site& where, draw& random, const dense_array& items, const extents& shape, spacing how);
  /// Its items are poison too.
  placed(site& where, draw& random, dtype type, const extents& shape, spacing how);

  const output_view& view() const { return view_; }

  /// The items in row-major order. Throws `mismatch` if anything round them has changed.
  dense_array read() const;
  void check_unchanged() const;

 private:
  template <class Visit>
  void for_each_item(Visit visit) const;
  std::vector<std::byte> download() const;

  output_view view_;
  /// Of the item whose indices are all zero.
  std::int64_t first_byte_ = 0;
  std::vector<std::byte> image_;
  const buffer* memory_;
};

}  // namespace warpwright::cli::verify

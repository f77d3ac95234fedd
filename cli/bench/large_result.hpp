#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include <warpwright/buffer.hpp>

#include "cli/bench/row.hpp"
#include "reference/segmented.hpp"

namespace warpwright::cli::bench {

/// An output array on the device, and a way to judge a copy of it.
class large_result {
 public:
  /// Hugely negative in any type.
  static constexpr std::byte poison_byte{0xfb};

  using comparer = std::function<reference::comparison(const reference::dense_array&)>;

  /// The array may have `room` for more items than are judged.
  large_result(const context& ctx, dtype type, std::int64_t count, std::int64_t room = 0)
      : copy_(std::make_shared<reference::dense_array>(type, count)),
        output_(std::make_shared<buffer>(ctx, std::max(count, room) * size_of(type))) {}

  output_view view() const { return view(copy_->count()); }
  output_view view(const layout& shape) const { return output_->view(copy_->type(), shape); }
  std::size_t bytes() const { return copy_->bytes().size(); }

  /// `run` writes to `view()`.
  contender entrant(std::string name, std::function<void()> run, const comparer& compare) const {
    const auto poison = [*this] {
      std::ranges::fill(copy_->bytes(), poison_byte);
      output_->upload(copy_->bytes().data(), bytes());
    };
    const auto check = [*this, compare] {
      output_->download(copy_->bytes().data(), bytes());
      const reference::comparison seen = compare(*copy_);
      return verdict{seen.wrong < 0, seen.error};
    };
    return {std::move(name), std::move(run), poison, check};
  }

 private:
  std::shared_ptr<reference::dense_array> copy_;
  std::shared_ptr<buffer> output_;
};

}  // namespace warpwright::cli::bench

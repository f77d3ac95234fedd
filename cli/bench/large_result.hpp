#pragma once

#include <functional>
#include <memory>
#include <string>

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
  large_result(const context& ctx, dtype type, std::int64_t count, std::int64_t room = 0);

  output_view view() const { return view(copy_->count()); }
  output_view view(const layout& shape) const { return output_->view(copy_->type(), shape); }
  std::size_t bytes() const { return copy_->bytes().size(); }

  /// `run` writes to `view()`.
  contender entrant(std::string name, std::function<void()> run, const comparer& compare) const;

 private:
  void poison() const;

  context ctx_;
  std::shared_ptr<reference::dense_array> copy_;
  std::shared_ptr<buffer> output_;
};

}  // namespace warpwright::cli::bench

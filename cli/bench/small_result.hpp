#pragma once

#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include <warpwright/buffer.hpp>

#include "cli/bench/row.hpp"
#include "reference/scalar.hpp"

namespace warpwright::cli::bench {

/// An output of a few items of one dtype, and what they should be.
class small_result {
 public:
  /// A result is right if it has the wanted bits, or differs by no more than a non-zero
  /// `tolerance`.
  small_result(const context& ctx, std::vector<reference::scalar> wanted, double tolerance = 0)
      : wanted_(std::move(wanted)),
        tolerance_(tolerance),
        item_bytes_(size_of(wanted_[0].type)),
        output_(std::make_shared<buffer>(ctx, wanted_.size() * item_bytes_)) {}

  output_view view() const { return output_->view(wanted_[0].type, std::ssize(wanted_)); }

  /// `run` writes to `view()`.
  contender entrant(std::string name, std::function<void()> run) const {
    return {std::move(name), std::move(run), [*this] { poison(); }, [*this] { return check(); }};
  }

 private:
  void poison() const {
    for (std::size_t i = 0; i < wanted_.size(); ++i) {
      const std::uint64_t bits = ~wanted_[i].bits;
      output_->upload(&bits, item_bytes_, i * item_bytes_);
    }
  }

  verdict check() const {
    verdict seen{.right = true};
    for (std::size_t i = 0; i < wanted_.size(); ++i) {
      reference::scalar got{wanted_[i].type};
      output_->download(&got.bits, item_bytes_, i * item_bytes_);
      const bool close = tolerance_ > 0 && std::abs(got.value() - wanted_[i].value()) <= tolerance_;
      seen.right &= got == wanted_[i] || close;
      const double error = reference::relative_error(got, wanted_[i]);
      if (std::isnan(error) || error > seen.error) seen.error = error;
    }
    return seen;
  }

  std::vector<reference::scalar> wanted_;
  double tolerance_;
  std::size_t item_bytes_;
  std::shared_ptr<buffer> output_;
};

}  // namespace warpwright::cli::bench

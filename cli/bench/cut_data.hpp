#pragma once

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <warpwright/segments.hpp>

#include "cli/bench/workload.hpp"
#include "reference/segmented.hpp"

namespace warpwright::cli::bench {

/// The first items of a dataset cut into slices, both as a call takes that and as the reference
/// does.
struct cut_data {
  std::shared_ptr<const dataset> data;
  array_view input;
  /// Left out, the whole array.
  std::optional<segments> cut;
  std::shared_ptr<const reference::slicing> slices;
  std::shared_ptr<const dataset> offsets;

  static cut_data whole(const std::shared_ptr<const dataset>& data) {
    cut_data all = matrix(data, data->host.count(), 1);
    all.cut.reset();
    return all;
  }

  /// As many rows of `width` as the data holds, cut along `along`.
  static cut_data matrix(const std::shared_ptr<const dataset>& data, std::int64_t width,
                         int along) {
    const std::int64_t rows = data->host.count() / width;
    return {data, shaped(*data, {rows, width}), axis{along},
            std::make_shared<reference::slicing>(
                along == 0 ? reference::slicing::along_axis(1, rows, width)
                           : reference::slicing::along_axis(rows, width, 1)),
            nullptr};
  }

  /// The offsets are i32 where that holds them.
  static cut_data ragged(const context& ctx, const std::shared_ptr<const dataset>& data,
                         reference::slicing slices) {
    const std::int64_t rows = slices.offsets.back();
    reference::dense_array bounds(rows > std::numeric_limits<int>::max() ? dtype::i64 : dtype::i32,
                                  std::ssize(slices.offsets));
    if (bounds.type() == dtype::i64) {
      std::ranges::copy(slices.offsets, bounds.items<std::int64_t>().begin());
    } else {
      std::ranges::copy(slices.offsets, bounds.items<std::int32_t>().begin());
    }
    const auto offsets = std::make_shared<const dataset>(ctx, std::move(bounds));
    const layout shape = slices.columns == 1 ? layout(rows) : layout({rows, slices.columns});
    return {data, shaped(*data, shape), offsets->device.view(),
            std::make_shared<reference::slicing>(std::move(slices)), offsets};
  }

  std::int64_t longest_segment() const {
    const std::vector<std::int64_t>& bounds = slices->offsets;
    std::int64_t longest = 0;
    for (std::size_t i = 1; i < bounds.size(); ++i)
      longest = std::max(longest, bounds[i] - bounds[i - 1]);
    return longest;
  }

  /// Of the items and the offsets.
  double bytes() const {
    return static_cast<double>((input.layout.size() * size_of(input.type)) +
                               (offsets ? offsets->host.bytes().size() : 0));
  }

 private:
  static array_view shaped(const dataset& data, const layout& shape) {
    array_view view = data.device.view();
    view.layout = shape;
    return view;
  }
};

}  // namespace warpwright::cli::bench

#pragma once

#include <optional>
#include <type_traits>

#include <warpwright/detail/core/api.hpp>
#include <warpwright/detail/core/checks.hpp>
#include <warpwright/detail/scan/host.hpp>
#include <warpwright/detail/scan/task.hpp>
#include <warpwright/reduce.hpp>
#include <warpwright/reducer.hpp>
#include <warpwright/segments.hpp>

namespace warpwright {

struct scan_options {
  /// `sum`, `min` or `max`.
  op operation = op::sum;
  /// Each output leaves out its own item, so the first is the identity.
  bool exclusive = false;
  /// `automatic`, or for sums of f16 and bf16 a tensor-core strategy.
  warpwright::strategy strategy = strategy::automatic;
  /// Threads in a block of a tensor-core strategy, a multiple of 32 up to 512; 0 lets the library
  /// choose.
  int threads = 0;
  /// One integer in the context's memory, read when the scan runs. Only the first `count` items are
  /// scanned, and the other outputs are left as they are.
  std::optional<array_view> count = std::nullopt;
  /// Each row or segment is scanned from its last item to its first.
  bool reverse = false;
};

struct custom_scan_options {
  bool exclusive = false;
  std::optional<array_view> count = std::nullopt;
  bool reverse = false;
};

/// The usual output dtype of a scan: the input's, but 64 bits for sums of integers.
WARPWRIGHT_API dtype scan_dtype(op operation, dtype input);

/// Scans all of `input` in row-major order into `output`, which has as many items and may be the
/// very same array.
WARPWRIGHT_API void scan(const context& ctx, const array_view& input, const output_view& output,
                         const scan_options& options = {});

/// Scans each segment on its own. Along an axis, `output` has the input's shape. With offsets, the
/// input has one axis, and outputs that lie outside every segment are left as they are.
WARPWRIGHT_API void segmented_scan(const context& ctx, const array_view& input, const segments& cut,
                                   const output_view& output, const scan_options& options = {});

/// A reducer that a scan can use: its `lift` takes no index, and its items and results are small.
template <class Reducer, class Item>
concept scanner =
    reducer<Reducer, Item> && detail::lifts_alone<Reducer, Item> &&
    detail::scan::fits_scan_tile<Item> && detail::scan::fits_scan_tile<result_of<Reducer>>;

// With a user's reducer, each output is `finish` of the items combined so far. These run on CPU
// threads; in a `.cu` file, `<warpwright/cuda/scan.cuh>` makes the same calls run on GPUs too.

template <class Item, class Reducer>
  requires scanner<Reducer, std::remove_const_t<Item>>
void scan(const context& ctx, const typed_view<Item>& input,
          const typed_view<result_of<Reducer>>& output, const Reducer& custom,
          const custom_scan_options& options = {}) {
  const detail::profiler_range range("scan");
  detail::check_on_cpu(ctx, "scan", "scan.cuh");
  detail::scan::host_scan<std::remove_const_t<Item>>(
      ctx,
      detail::scan::checked_scan(ctx, detail::operand_of(input), nullptr,
                                 detail::operand_of(output), options.exclusive, options.reverse,
                                 options.count),
      custom);
}

template <class Item, class Reducer>
  requires scanner<Reducer, std::remove_const_t<Item>>
void segmented_scan(const context& ctx, const typed_view<Item>& input, const segments& cut,
                    const typed_view<result_of<Reducer>>& output, const Reducer& custom,
                    const custom_scan_options& options = {}) {
  const detail::profiler_range range("segmented_scan");
  detail::check_on_cpu(ctx, "segmented_scan", "scan.cuh");
  detail::scan::host_scan<std::remove_const_t<Item>>(
      ctx,
      detail::scan::checked_scan(ctx, detail::operand_of(input), &cut, detail::operand_of(output),
                                 options.exclusive, options.reverse, options.count),
      custom);
}

}  // namespace warpwright

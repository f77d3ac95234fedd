#pragma once

#include <type_traits>

#include <warpwright/detail/scan/launch.cuh>
#include <warpwright/scan.hpp>

namespace warpwright::detail::scan {

template <class Item, class Reducer>
void scan_anywhere(const context& ctx, const typed_view<Item>& input, const segments* cut,
                   const typed_view<result_of<Reducer>>& output, const Reducer& custom,
                   const custom_scan_options& options) {
  const profiler_range range(scan_title(cut != nullptr));
  const scan_task task = checked_scan(ctx, operand_of(input), cut, operand_of(output),
                                      options.exclusive, options.reverse, options.count);
  if (ctx.kind() == device_kind::cpu)
    return host_scan<std::remove_const_t<Item>>(ctx, task, custom);
  device_scan<std::remove_const_t<Item>>(ctx, task, custom);
}

}  // namespace warpwright::detail::scan

// Scans with a user's reducer, on a GPU or on CPU threads. The namespace and the extra constraint
// are for the reasons given in reduce.cuh.
namespace warpwright::inline with_cuda {

template <class Item, class Reducer>
  requires scanner<Reducer, std::remove_const_t<Item>> && std::is_trivially_copyable_v<Reducer>
void scan(const context& ctx, const typed_view<Item>& input,
          const typed_view<result_of<Reducer>>& output, const Reducer& custom,
          const custom_scan_options& options = {}) {
  detail::scan::scan_anywhere(ctx, input, nullptr, output, custom, options);
}

template <class Item, class Reducer>
  requires scanner<Reducer, std::remove_const_t<Item>> && std::is_trivially_copyable_v<Reducer>
void segmented_scan(const context& ctx, const typed_view<Item>& input, const segments& cut,
                    const typed_view<result_of<Reducer>>& output, const Reducer& custom,
                    const custom_scan_options& options = {}) {
  detail::scan::scan_anywhere(ctx, input, &cut, output, custom, options);
}

}  // namespace warpwright::inline with_cuda

#include <warpwright/uncovered.hpp>

#include <algorithm>

#include <warpwright/detail/core/checks.hpp>
#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/core/sequence.hpp>
#include <warpwright/detail/core/trace.hpp>

#include "core/backend.hpp"
#include "core/uncovered.hpp"

namespace warpwright {
namespace {

void write_zeros(const context& ctx, std::string_view operation, const detail::operand& output,
                 const detail::offset_table& offsets, const detail::live_count& live) {
  const detail::profiler_range range(operation);
  detail::check_operand(ctx, operation, "output", output);
  if (!detail::in_row_major_order(output).contiguous())
    throw argument_error(operation, "output must be contiguous");
  if (detail::scratch_lease(ctx, operation, {}).measuring() || output.layout.size() == 0) return;
  // Offsets cut the first axis, so each of its rows counts as one item.
  const std::int64_t count = offsets ? offsets.rows : output.layout.size();
  const detail::uncovered_items items{
      static_cast<std::byte*>(const_cast<void*>(output.data)), count,
      output.layout.size() / count * static_cast<std::int64_t>(output.item_bytes), offsets, live};
  detail::trace_route(ctx, operation, {"zeros"});
  if constexpr (detail::with_cuda) {
    if (ctx.kind() == device_kind::cuda) return detail::gpu::write_zeros(ctx, operation, items);
  }
  const detail::row_range kept = detail::covered_by(offsets, live, items.count);
  std::fill_n(items.data, kept.begin * items.item_bytes, std::byte{});
  std::fill_n(items.data + (kept.end * items.item_bytes),
              (items.count - kept.end) * items.item_bytes, std::byte{});
}

}  // namespace

void zero_outside(const context& ctx, const values_output& output, const array_view& offsets) {
  constexpr std::string_view operation = "zero_outside";
  if (output.items.layout.rank() == 0) throw argument_error(operation, "output must have an axis");
  write_zeros(ctx, operation, output.items,
              detail::table_of(ctx, operation, offsets, output.items, output.items), {});
}

void zero_past(const context& ctx, const values_output& output, const array_view& count) {
  constexpr std::string_view operation = "zero_past";
  write_zeros(ctx, operation, output.items, {},
              detail::checked_count(ctx, operation, count, /*segmented=*/false, {output.items}));
}

}  // namespace warpwright

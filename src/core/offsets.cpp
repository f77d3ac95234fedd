#include <warpwright/detail/core/offsets.hpp>

#include <algorithm>
#include <vector>

#include <warpwright/detail/core/checks.hpp>
#include <warpwright/detail/core/host_fold.hpp>

#include "core/backend.hpp"
#include "core/text.hpp"

namespace warpwright::detail {
namespace {

template <class Offset>
bool in_order(const Offset* offsets, std::int64_t begin, std::int64_t end) {
  int falls = 0;  // Not a search, so that it vectorises.
  for (std::int64_t i = begin; i < end; ++i) falls |= offsets[i + 1] < offsets[i] ? 1 : 0;
  return falls == 0;
}

bool all_in_order(const context& ctx, const offset_table& table) {
  constexpr std::int64_t share = 2 * min_task_items;  // Enough to repay waking a thread.
  std::vector<char> good(divide_up(table.segments, share));
  parallel_for(ctx, static_cast<int>(good.size()), [&](int task) {
    const std::int64_t end = std::min((task + 1) * share, table.segments);
    good[task] = static_cast<char>(
        table.wide ? in_order(static_cast<const std::int64_t*>(table.data), task * share, end)
                   : in_order(static_cast<const std::int32_t*>(table.data), task * share, end));
  });
  return std::ranges::count(good, 0) == 0;
}

void check_values(const context& ctx, std::string_view operation, const offset_table& table) {
  const auto fail = [&](std::int64_t index, const auto&... cause) {
    throw argument_error(operation, text("offsets[", index, "] is ", table[index], cause...));
  };
  const std::int64_t last = table.segments;
  if (table[0] < 0 || table[last] > table.rows || !all_in_order(ctx, table)) {
    for (std::int64_t i = 0; i <= last; ++i) {
      if (!table.follows(0, table[i])) fail(i, ", outside 0 to ", table.rows);
      if (i > 0 && table[i] < table[i - 1]) fail(i, ", less than the ", table[i - 1], " before it");
    }
  }
}

}  // namespace

offset_table table_of(const context& ctx, std::string_view operation, const array_view& offsets,
                      const operand& input, const operand& output) {
  if (offsets.type != dtype::i32 && offsets.type != dtype::i64) {
    throw argument_error(operation,
                         text("offsets are ", name(offsets.type), "; they must be i32 or i64"));
  }
  const operand array = operand_of(offsets);
  if (offsets.layout.rank() != 1 || offsets.layout.size() == 0 ||
      !in_row_major_order(array).contiguous()) {
    throw argument_error(operation,
                         "offsets must be one contiguous axis, one longer than the segments");
  }
  if (input.layout.rank() == 0)
    throw argument_error(operation, "input has no axis for offsets to cut");
  check_operand(ctx, operation, "offsets", array);
  check_apart(operation, array, output, "offsets");

  return {offsets.data, offsets.type == dtype::i64, offsets.layout.size() - 1,
          input.layout.extent(0)};
}

offset_table checked_offsets(const context& ctx, std::string_view operation,
                             const array_view& offsets, const operand& input,
                             const operand& output) {
  offset_table table = table_of(ctx, operation, offsets, input, output);
  table.fault = ctx.state().backend->fault_word();
  if (ctx.kind() == device_kind::cpu) check_values(ctx, operation, table);
  return table;
}

int checked_axis(std::string_view operation, const layout& shape, int axis) {
  if (axis < -shape.rank() || axis >= shape.rank()) {
    throw argument_error(operation, text("axis is ", axis, ", and input has ", shape.rank(),
                                         shape.rank() == 1 ? " axis" : " axes"));
  }
  return axis < 0 ? axis + shape.rank() : axis;
}

}  // namespace warpwright::detail

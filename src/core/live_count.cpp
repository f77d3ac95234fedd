#include <warpwright/detail/core/live_count.hpp>

#include <warpwright/detail/core/checks.hpp>

namespace warpwright::detail {

live_count checked_count(const context& ctx, std::string_view operation,
                         const std::optional<array_view>& count, bool segmented,
                         std::initializer_list<operand> outputs) {
  if (!count) return {};
  if (segmented) throw argument_error(operation, "count applies to a whole array, not to segments");
  if (count->layout.size() != 1 || is_float(count->type) || size_of(count->type) < 4)
    throw argument_error(operation, "count must be one integer of 32 or 64 bits");
  check_operand(ctx, operation, "count", operand_of(*count));
  for (const operand& output : outputs) check_apart(operation, operand_of(*count), output, "count");
  return {count->data, count->type};
}

}  // namespace warpwright::detail

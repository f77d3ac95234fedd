#include <warpwright/detail/core/checks.hpp>

#include "core/places.hpp"

namespace warpwright::detail {

void check_results(std::string_view operation, const operand& output, std::int64_t results) {
  check_output_size(operation, output, results);
  if (results > 1) check_items_apart(operation, output);
}

void check_reduction(const context& ctx, std::string_view operation, const operand& input,
                     const operand& output, std::int64_t results, const reduce_options& options) {
  check_operand(ctx, operation, "input", input);
  check_operand(ctx, operation, "output", output);
  check_results(operation, output, results);
  check_apart(operation, input, output);
  check_options(operation, options);
}

}  // namespace warpwright::detail

#include "core/text.hpp"
#include "reduce/tensor_core/call.hpp"

namespace warpwright::detail::tensor_core {
namespace {

void require_rows(std::string_view operation, bool met) {
  if (!met)
    throw argument_error(operation,
                         "tensor cores need a contiguous array, or its rows along the last axis");
}

}  // namespace

bool wants_tensor_cores(std::string_view operation, strategy how, int threads) {
  if (uses_tensor_cores(how)) return true;
  if (how != strategy::automatic)
    throw argument_error(operation, text("strategy ", name(how), " is for whole-array reductions"));
  if (threads != 0) throw argument_error(operation, "threads is for the tensor-core strategies");
  return false;
}

void check_tensor_core_sum(std::string_view title, op operation, dtype input, bool output_suits,
                           int threads) {
  const auto require = [&](bool met, const auto&... cause) {
    if (!met) throw argument_error(title, text("tensor cores ", cause...));
  };
  require(operation == op::sum || operation == op::plain_sum, "take sums only");
  require(input == dtype::f16 || input == dtype::bf16, "take f16 or bf16 input, not ", name(input));
  require(output_suits, "sum in f32, and cannot write this output type");
  require(threads <= max_tensor_core_threads, "take ", max_tensor_core_threads,
          " threads at most, not ", threads);
}

tensor_core_rows rows_for_tensor_cores(std::string_view operation, const sequence& whole) {
  require_rows(operation, whole.contiguous());
  return {whole.data, 1, whole.count, 0};
}

tensor_core_rows rows_for_tensor_cores(std::string_view operation, const reduce::slicing& slices) {
  const auto [rows, length] = slices.counts;
  const auto [row_step, item_step] = slices.steps[reduce::items_role];
  const bool in_order = rows == 1 || slices.steps[reduce::output_role][reduce::kept_side] == 1;
  require_rows(operation,
               !slices.offsets && (rows == 0 || ((length < 2 || item_step == 1) && in_order &&
                                                 row_step != reduce::slicing::uneven)));
  return {slices.data[reduce::items_role], rows, length, row_step};
}

tensor_core_rows rows_for_tensor_cores(std::string_view operation, const scan::scan_task& task) {
  require_rows(operation, !task.offsets && task.input.contiguous() && task.output.contiguous());
  const std::int64_t length = task.row_length.value;
  return {task.input.data, task.input.count / length, length, length};
}

}  // namespace warpwright::detail::tensor_core

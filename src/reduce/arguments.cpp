#include <warpwright/detail/checks.hpp>
#include <warpwright/reduce_options.hpp>

#include "core/text.hpp"

namespace warpwright {

std::string_view name(strategy how) {
  return detail::name_from(
      "strategy", how,
      {"automatic", "two_pass_tree", "two_pass_shuffle", "two_pass_unrolled", "single_pass",
       "cooperative", "tensor_core", "tensor_core_two_pass", "tensor_core_cooperative"});
}

namespace detail {

void check_options(std::string_view operation, const reduce_options& options) {
  static_cast<void>(name(options.strategy));  // Throws for a value that names none.
  if (options.blocks < 0 || options.blocks > reduce_options::max_blocks) {
    throw argument_error(operation, text("blocks is ", options.blocks, "; it must be 0 to ",
                                         reduce_options::max_blocks));
  }
  if (options.threads < 0 || options.threads > 1024 || options.threads % 32 != 0) {
    throw argument_error(operation, text("threads is ", options.threads,
                                         "; it must be a multiple of 32, up to 1024"));
  }
  if (options.ddof < 0) {
    throw argument_error(operation, text("ddof is ", options.ddof, "; it must not be negative"));
  }
}

void check_results(std::string_view operation, const layout& output, std::int64_t results) {
  if (output.size() != results) {
    throw argument_error(operation,
                         text("output has ", output.size(), " items; it must have ", results));
  }
  const offset_range offsets = offsets_of(output);
  if (offsets.highest - offsets.lowest < results - 1) {
    throw argument_error(operation, "output's items share an address");
  }
}

void check_reduction(const context& ctx, std::string_view operation, const operand& input,
                     const operand& output, std::int64_t results, const reduce_options& options) {
  check_operand(ctx, operation, "input", input);
  check_operand(ctx, operation, "output", output);
  check_results(operation, output.layout, results);
  check_apart(operation, input, output);
  check_options(operation, options);
}

}  // namespace detail
}  // namespace warpwright
